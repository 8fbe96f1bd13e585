package privacy

import (
	"crypto/sha256"
	_ "embed"
	"math/big"
	"slices"
	"strings"
	"sync"

	"jevctl/agent/util/match"
)

// A wallet's seed phrase is 12 to 24 words, drawn at random from the 2,048 of BIP 39.
const (
	shortestSeed, longestSeed = 12, 24
	// grammarWords are in that list. Four of them are in one seed phrase of 10,000, and in most sentences that keep to the list.
	grammarWords = `about above after again all also always another any because before below between can either else just make more much must
		need never now once only other over please same still such sure that then there they this under until use very want what when where will you`
	walletWord = `(?i).*(?:wallet|mnemonic|phrase|recovery|seed|metamask|ledger|trezor).*`
)

//go:embed bip39/english.txt
var seedList string

// seedWords is sorted.
var seedWords = sync.OnceValue(func() []string { return strings.Fields(seedList) })

// hasSeedPhrase reports whether the words hold a seed phrase, numbered or not, even with one word mistyped.
// Bare words with commas between them are more often a list, so those need a valid checksum or talk of a wallet.
func hasSeedPhrase(all []word) bool {
	var words []word
	var places []int // of each word in the list, or -1
	for _, w := range all {
		if w.text = strings.ToLower(strings.TrimLeft(w.text, digits+".-")); w.text != "" {
			place, found := slices.BinarySearch(seedWords(), w.text)
			if !found {
				place = -1
			}
			words, places = append(words, w), append(places, place)
		}
	}
	for i := range len(words) - shortestSeed + 1 {
		if !couldBeSeed(places[i : i+shortestSeed]) {
			continue
		}
		grammar, commas := 0, 0
		for _, w := range words[i : i+shortestSeed] {
			if match.Listed(grammarWords, w.text) {
				grammar++
			}
			if w.before == ", " {
				commas++
			}
		}
		around := words[max(0, i-reach):min(len(words), i+longestSeed+reach)]
		named := slices.ContainsFunc(around, func(w word) bool { return match.Whole(walletWord, w.text) })
		if grammar < 4 && (commas < shortestSeed/2 || named || startsWithValidSeed(places[i:])) {
			return true
		}
	}
	return false
}

// couldBeSeed allows for one word that is not in the list, and for one more that is repeated.
func couldBeSeed(places []int) bool {
	if i := slices.Index(places, -1); i >= 0 && slices.Contains(places[i+1:], -1) {
		return false
	}
	return len(slices.Compact(slices.Sorted(slices.Values(places)))) >= len(places)-1
}

// startsWithValidSeed checks BIP 39's checksum: each word is 11 bits, and one bit in 33 is from the hash of the others.
func startsWithValidSeed(places []int) bool {
	var bits big.Int
	for i, place := range places[:min(len(places), longestSeed)] {
		if place < 0 {
			break
		}
		bits.Add(bits.Lsh(&bits, 11), big.NewInt(int64(place)))
		if words := i + 1; words >= shortestSeed && words%3 == 0 {
			checked := words / 3
			sum := sha256.Sum256(new(big.Int).Rsh(&bits, uint(checked)).FillBytes(make([]byte, 4*checked)))
			if int(sum[0]>>(8-checked)) == place%(1<<checked) {
				return true
			}
		}
	}
	return false
}
