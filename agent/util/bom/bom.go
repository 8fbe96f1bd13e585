// Package bom removes the byte order mark that some Windows editors put before UTF-8 text.
package bom

const utf8Mark = "\ufeff"

// Cut splits text into its mark, which may be empty, and the rest.
func Cut[Text string | []byte](text Text) (mark string, rest Text) {
	if n := len(utf8Mark); len(text) >= n && string(text[:n]) == utf8Mark {
		return utf8Mark, text[n:]
	}
	return "", text
}

// Trim returns text without its mark.
func Trim[Text string | []byte](text Text) Text {
	_, rest := Cut(text)
	return rest
}
