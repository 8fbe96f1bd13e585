// Package privacy says whether text may leave the machine for Jev.
//
// It only refuses: text is never trimmed or masked. The secret filter catches
// literal credentials and is not data-loss prevention. Its rules are read at the
// first scan, and each is compiled only once some text holds one of its keywords.
package privacy

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/util/match"
)

const (
	// A policy or transcript entry recurs in review after review, so the verdict on a long text is kept.
	rememberFrom = 512
	remembered   = 2048
	// maxEscapes is how often a text may have been JSON-encoded: a file, in a result, in a script's output.
	maxEscapes = 3
)

var verdicts = sync.OnceValue(func() *lru.Cache[[sha256.Size]byte, bool] {
	cache, _ := lru.New[[sha256.Size]byte, bool](remembered) // fails only on a size below one
	return cache
})

// HasSecret reports whether any of the texts may hold a credential, as it
// stands or once its backslash escapes are decoded.
func HasSecret(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		if len(text) < rememberFrom {
			return scan(text)
		}
		key := sha256.Sum256([]byte(text))
		found, known := verdicts().Get(key)
		if !known {
			found = scan(text)
			verdicts().Add(key, found)
		}
		return found
	})
}

func scan(text string) bool {
	if text == "" {
		return false
	}
	decoded := text
	for range maxEscapes {
		decoded = unescape(decoded)
	}
	// A command that is continued over several lines is one line to the shell.
	decoded = match.Regexp(` [\\^]\r?\n[ \t]*`).ReplaceAllString(decoded, " ")
	return matchesRule(decoded) || hasTypedSecret(decoded) || decoded != text && matchesRule(text)
}

// unescape undoes one layer of JSON's escapes wherever they stand in text.
func unescape(text string) string {
	return match.Regexp(`\\(?:["'\\/nrt]|u[[:xdigit:]]{4})`).ReplaceAllStringFunc(text, func(escape string) string {
		if r, _, _, err := strconv.UnquoteChar(escape, 0); err == nil {
			return string(r)
		}
		return escape[1:] // a quote or a slash
	})
}
