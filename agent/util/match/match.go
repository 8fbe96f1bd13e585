// Package match tests text against patterns and lists of words that are written as constants.
// A pattern is compiled at its first use and kept, so none costs anything when the program starts.
package match

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var compiled, anchored sync.Map

// Regexp returns a pattern's compiled form. It panics if the pattern is not valid.
func Regexp(pattern string) *regexp.Regexp {
	found, ok := compiled.Load(pattern)
	if !ok {
		found, _ = compiled.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return found.(*regexp.Regexp)
}

// Whole reports whether a pattern matches all of text.
func Whole(pattern, text string) bool {
	found, ok := anchored.Load(pattern)
	if !ok {
		found, _ = anchored.LoadOrStore(pattern, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	return found.(*regexp.Regexp).MatchString(text)
}

// Listed reports whether word is in a list of words with white space between them.
func Listed(list, word string) bool {
	return word != "" && strings.Contains(list, word) && slices.Contains(strings.Fields(list), word)
}

// HasPrefix reports whether text starts with any of the prefixes.
func HasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Contains reports whether text holds any of the parts.
func Contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
