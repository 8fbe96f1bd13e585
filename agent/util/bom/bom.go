// Package bom removes the byte order mark that some Windows editors put before text.
package bom

import (
	"encoding/binary"
	"unicode/utf16"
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
	var order binary.ByteOrder
	switch string(text[:min(len(text), 2)]) {
	case "\xff\xfe":
		order = binary.LittleEndian
	case "\xfe\xff":
		order = binary.BigEndian
	default:
		return Trim(text)
	}
	units := make([]uint16, len(text)/2-1)
	_, _ = binary.Decode(text[2:], order, units) // the text is long enough
	return []byte(string(utf16.Decode(units)))
}
