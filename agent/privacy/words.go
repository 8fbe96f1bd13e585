package privacy

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// word is a run of letters, digits and the signs that passwords hold, with the text on either side.
type word struct {
	text, before, after string
	shape               shape
}

// shape is how much a word looks like a credential, whatever stands around it.
type shape int

const (
	ordinary     shape = iota
	chosen             // as people choose passwords: Medved_9031, tr0mbone
	opaque             // a long run of digits and small letters, as keys and hashes are
	random             // changes often between capitals, small letters and digits
	unmistakable       // needs no word for it: a long random one, or a chosen one with signs
)

const digits = "0123456789"

type shapePatterns struct{ technical, path, label, place, id, hex, chosen, signed, notation, runs *regexp.Regexp }

// whole matches all of a word.
func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

var shapes = sync.OnceValue(func() shapePatterns {
	const path = `/.*|.*(?:\\|\.[a-z_]{2}|\.\.|\.[A-Z\d]+_|@v?\d+\.|[._-].*/|/.*[._-]|%[0-9A-F]{2}.*%[0-9A-F]{2}).*`
	return shapePatterns{
		// path also covers addresses, dotted names in code and ranges of commits.
		path: whole(path),
		// technical words have digits and are no password: amounts, versions, algorithms, types, variables and options.
		technical: whole(path + `|.*/.*|[$%@*-].*|\d+-?[a-z-]+|(?i:[v#~^]?\d[\d.,x-]*[a-z%/]{0,5}|1password|` +
			`(?:\w+-)?(?:sha|md|aes|rsa|pkcs|argon|pbkdf|base|utf|oauth|u?int|float|[hre]s|ed|x|ipv|tls|http)-?\d[\w.-]*)`),
		// A label says that the next word is an id, and a place that it is a commit, a product or a name.
		label: whole(`.*I[dD]|(?i:(?:.*[_-]|uu|nano|key|c)?id|request|trace|event|etag|nonce|base64|h1|.*(?:commit|hash|sha\d*|md5|sum|digest|fingerprint|integrity))`),
		place: whole(`(?i)in|on|at|since|from|for|of|user(?:name)?|account`),
		// An id such as req_7Hq2Lm. The tokens that look so have rules of their own.
		id:  whole(`[a-z]{2,8}[_-]\w{8,}`),
		hex: whole(`(?i)(?:0x)?[0-9a-f-]+`),
		// Words with a number after them, or with digits in the place of letters.
		chosen: whole(`(?:[A-Za-z][a-z]{3,}(?:[A-Z][a-z]+)*|[A-Z][a-z]+(?:[_.-][A-Za-z]+)*[_.-])\d{2,}|[\w.-]*[A-Za-z][013457]{1,2}[a-z]{2}[\w.-]*`),
		signed: whole(`\w[\w.-]*[!@#$%^&~][\w.!@#$%^&*~-]*`),
		// Signs are also notation: Issue#12, Outer$1, Python3!, My%20File and HEAD~2.
		notation: regexp.MustCompile(`[#$@~^%]\d+$|^[A-Za-z]+\d\d?!$|%[0-9A-F]{2}`),
		runs:     regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+|[!@#$%^&]`),
	}
})

func splitWords(text string) (words []word) {
	isGap := func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"`=:,;()[]{}<>|“”‘’«»→：，。", r)
	}
	for end := 0; ; {
		start := strings.IndexFunc(text[end:], func(r rune) bool { return !isGap(r) && !strings.ContainsRune("'.?*", r) })
		if len(words) > 0 {
			words[len(words)-1].after = text[end:]
		}
		if start < 0 {
			return words
		}
		rest := text[end+start:]
		if length := strings.IndexFunc(rest, isGap); length >= 0 {
			rest = rest[:length]
		}
		// Chinese and Japanese put no space before a value.
		if length := strings.IndexFunc(rest, func(r rune) bool { return r >= 0x2e80 != (rest[0] >= 0xe3) }); length > 0 {
			rest = rest[:length]
		}
		w := word{text: strings.TrimRight(rest, "'.?*"), before: text[end : end+start]}
		words, end = append(words, w), end+start+len(w.text)
	}
}

// shapeOf judges a word, given the one before it.
func shapeOf(w word, previous string) shape {
	const (
		shortest, longest = 8, 200
		// longToken is a length that video ids and short links stay under.
		longToken = 20
		// commitLength is that of git's hashes, which are far more common than keys of that length.
		commitLength = 40
	)
	text, p := w.text, shapes()
	if len(text) < shortest || len(text) > longest || strings.HasPrefix(w.after, "(") {
		return ordinary
	}
	hasDigit := strings.ContainsAny(text, digits)
	bothCases := strings.ToLower(text[1:]) != text[1:] && strings.ToUpper(text) != text
	if !hasDigit && !bothCases {
		return ordinary
	}
	signed := hasDigit && p.signed.MatchString(text) && !p.technical.MatchString(text) && !strings.HasPrefix(w.after, "=")
	switch {
	case signed && strings.ToLower(text) != text && strings.ToUpper(text) != text && !p.notation.MatchString(text):
		return unmistakable
	case signed:
		return chosen
	case p.label.MatchString(previous) || p.id.MatchString(text) || p.path.MatchString(text):
	case bothCases && shortRuns(text) && !p.hex.MatchString(text):
		if len(text) >= longToken && hasDigit {
			return unmistakable
		}
		if !p.technical.MatchString(strings.TrimLeft(text, "%@")) {
			return random
		}
	case !hasDigit || p.place.MatchString(previous):
	case p.hex.MatchString(text) || len(text) >= longToken && shortRuns(text):
		if len(text) >= longToken && len(strings.TrimPrefix(text, "0x")) != commitLength && !strings.ContainsAny(text, "-./_") {
			return opaque
		}
	case p.chosen.MatchString(text) && !p.technical.MatchString(text):
		return chosen
	}
	return ordinary
}

// shortRuns reports whether a word's runs of letters and of digits are too short to be words.
func shortRuns(text string) bool {
	runs := len(shapes().runs.FindAllStringIndex(text, -1))
	return runs >= 5 && len(text) < 3*runs
}
