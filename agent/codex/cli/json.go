package cli

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// decode reads what Codex printed. A field needs no tag, and no oddity in the text of
// one that we do not read loses the rest.
func decode(data []byte, value any) error {
	return json.Unmarshal(data, value,
		json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// encode replaces what is not UTF-8, as a path may be.
func encode(value any) ([]byte, error) { return json.Marshal(value, jsontext.AllowInvalidUTF8(true)) }

// quote gives a string that is valid in JSON and in TOML.
func quote(text string) string {
	quoted, _ := encode(text) // a string always encodes
	return string(quoted)
}
