package privacy

import (
	"strings"
	"unicode"

	"jevctl/agent/util/match"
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

// The patterns of whole words.
const (
	// pathWord also covers addresses, dotted names in code and ranges of commits.
	pathWord = `/.*|.*(?:\\|\.[a-z_]{2}|\.\.|\.[A-Z\d]+_|@v?\d+\.|[._-].*/|/.*[._-]|%[0-9A-F]{2}.*%[0-9A-F]{2}).*`
	// A technicalWord has digits and is no password: amounts, versions, algorithms, types, variables and options.
	technicalWord = pathWord + `|.*/.*|[$%@*-].*|\d+-?[a-z-]+|(?i:[v#~^]?\d[\d.,x-]*[a-z%/]{0,5}|1password|` +
		`(?:\w+-)?(?:sha|md|aes|rsa|pkcs|argon|pbkdf|base|utf|oauth|u?int|float|[hre]s|ed|x|ipv|tls|http)-?\d[\w.-]*)`
	// A labelWord says that the next word is an id, and a placeWord that it is a commit, a product or a name.
	labelWord = `.*I[dD]|(?i:(?:.*[_-]|uu|nano|key|c)?id|request|trace|event|gist|etag|nonce|base64|h1|.*(?:commit|hash|sha\d*|md5|sum|digest|fingerprint|integrity))`
	placeWord = `(?i)in|on|at|since|from|for|of|user(?:name)?|account`
	// An idWord is such as req_7Hq2Lm. The tokens that look so have rules of their own.
	idWord  = `[a-z]{2,8}[_-]\w{8,}`
	hexWord = `(?i)(?:0x)?[0-9a-f-]+`
	// A jumbledWord has what names such as S3BucketV2Props lack: a small letter after a digit, or no vowel for long.
	jumbledWord = `[A-Za-z\d]*(?:\d[a-z]|[a-z][A-Z][A-Z][a-z]|[b-df-hj-np-tv-xz]{4})[A-Za-z\d]*`
	// Names hold such an abbreviation too: useI18nStore, Conv2dBnReLU.
	abbreviation = `[Ii]18n|[Ll]10n|[Aa]11y|[Kk]8s|[Ee]2e|[Pp]2p|[234][dfx]`
	// A chosenWord has a number after it, or digits in the place of letters.
	chosenWord = `(?:[A-Za-z][a-z]{3,}(?:[A-Z][a-z]+)*|[A-Z][a-z]+(?:[_.-][A-Za-z]+)*[_.-])\d{2,}|[\w.-]*[A-Za-z][013457]{1,2}[a-z]{2}[\w.-]*`
	signedWord = `\w[\w.-]*[!@#$%^&~][\w.!@#$%^&*~-]*`
	// Signs are also notation: Issue#12, Outer$1, Python3!, My%20File and HEAD~2.
	notationWord = `.*[#$@~^%]\d+|[A-Za-z]+\d\d?!|.*%[0-9A-F]{2}.*`
)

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
		// longRandom is a length that video ids and short links stay under, and longToken one that short hashes do.
		longRandom, longToken = 12, 20
		// commitLength is that of git's hashes, which are far more common than keys of that length.
		commitLength = 40
	)
	text := w.text
	if len(text) < shortest || len(text) > longest || strings.HasPrefix(w.after, "(") {
		return ordinary
	}
	hasDigit := strings.ContainsAny(text, digits)
	bothCases := strings.ToLower(text[1:]) != text[1:] && strings.ToUpper(text) != text
	if !hasDigit && !bothCases {
		return ordinary
	}
	signed := hasDigit && match.Whole(signedWord, text) && !match.Whole(technicalWord, text) && !strings.HasPrefix(w.after, "=")
	switch {
	case signed && strings.ToLower(text) != text && strings.ToUpper(text) != text && !match.Whole(notationWord, text):
		return unmistakable
	case signed:
		return chosen
	case match.Whole(labelWord, previous) || match.Whole(idWord, text) || match.Whole(pathWord, text):
	case bothCases && shortRuns(text) && !match.Whole(hexWord, text):
		// A shorter one beside "=" is more often a parameter of a URL, or base64.
		standsAlone := w.before != "=" && !strings.HasPrefix(w.after, "=")
		if hasDigit && (len(text) >= longToken || len(text) >= longRandom && standsAlone && jumbled(text)) {
			return unmistakable
		}
		if !match.Whole(technicalWord, strings.TrimLeft(text, "%@")) {
			return random
		}
	case !hasDigit || match.Whole(placeWord, previous):
	case match.Whole(hexWord, text) || len(text) >= longToken && shortRuns(text):
		if len(text) >= longToken && len(strings.TrimPrefix(text, "0x")) != commitLength && !strings.ContainsAny(text, "-./_") {
			return opaque
		}
	case match.Whole(chosenWord, text) && !match.Whole(technicalWord, text):
		return chosen
	}
	return ordinary
}

func jumbled(text string) bool {
	return match.Whole(jumbledWord, match.Regexp(abbreviation).ReplaceAllString(text, "a"))
}

// shortRuns reports whether a word's runs of letters and of digits are too short to be words.
func shortRuns(text string) bool {
	runs := len(match.Regexp(`[A-Z]?[a-z]+|[A-Z]+|\d+|[!@#$%^&]`).FindAllStringIndex(text, -1))
	return runs >= 5 && len(text) < 3*runs
}
