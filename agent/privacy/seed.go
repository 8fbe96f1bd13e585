package privacy

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

// seedLength is how many different words make a seed phrase. The shortest has twelve, and may repeat one.
const seedLength = 11

//go:embed bip39/english.txt
var seedList string

// seedWords is sorted. It lacks "the", "and", "to" and the like, so prose never stays within it for long.
var seedWords = sync.OnceValue(func() []string { return strings.Fields(seedList) })

// hasSeedPhrase reports whether the words hold a wallet's seed phrase, numbered or not. It needs no cue.
func hasSeedPhrase(words []word) bool {
	run := map[string]bool{}
	for _, w := range words {
		text := strings.ToLower(strings.TrimLeft(w.text, digits+".-"))
		if _, found := slices.BinarySearch(seedWords(), text); found {
			run[text] = true
		} else if text != "" {
			clear(run)
		}
		if len(run) == seedLength {
			return true
		}
	}
	return false
}
