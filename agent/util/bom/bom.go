// Package bom removes the byte order mark that some Windows editors put before text.
package bom

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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

// Decode returns text as UTF-8 with no mark. Unlike Trim it also reads UTF-16, which spreadsheets and PowerShell write.
func Decode(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what it cannot decode it replaces
	return text
}
