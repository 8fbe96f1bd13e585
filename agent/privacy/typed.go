package privacy

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// People type a credential in more ways than patterns can list, but nearly always beside a
// word for it: a cue. A value that the cue introduces, as in "the password is X", needs
// little to count. One that only stands near a cue must look made up.

// reach is how many words from its cue a value is looked for.
const reach = 9

// cue is what a word says about the words around it.
type cue int

const (
	noCue       cue = iota
	loginCue        // a credential may be near
	tokenCue        // names a credential that a machine made
	passwordCue     // names one that a person may have chosen
)

// word is a run of letters, digits and the signs that passwords hold, with the text on either side.
type word struct{ text, before, after string }

type vocabulary struct {
	password, token, login, otherKey, link, state, technical, hash, chosen, runs *regexp.Regexp
	// stems spare most words the patterns: every cue holds one.
	stems []string
}

var terms = sync.OnceValue(func() vocabulary {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + pattern + `)$`) }
	return vocabulary{
		stems:    strings.Fields("pass pw pin wort woord contraseña senha пароль 密 パス 비밀 token secret key bearer pat 令牌 log cred auth cookie sign user"),
		password: whole(`[\w.$-]*(?:pass(?:word|wd|phrase|code|wort)|(?:\b|_|store|key|require)pass|(?:\b|_)pwd?)(?:'s)?|pin|kennwort|contraseña|senha|passe|wachtwoord|пароль|.*(?:密码|密碼|パスワード|비밀번호).*`),
		token:    whole(`[\w.$/-]*(?:token|secret|(?:\b|_|api|access|license)key)(?:'s)?|bearer|pat|.*(?:密钥|令牌).*`),
		login:    whole(`[\w.-]*(?:login|logon|creds|credentials?|auth|authenticate|cookie)|sign|user(?:name)?|add_?user|passwords|tokens|secrets`),
		// otherKey goes before a "key" or "token" that opens nothing.
		otherKey: whole(`cache|primary|foreign|idempotency|sort|partition|public|host|object|s3|row|map|unique|duplicate|gpg|pgp|design|page|continuation|by`),
		link:     whole(`is|was|be|to|as|now|still|just|should|will|set|changed|here|value|type|enter|use|both|ist|es|est|é|[-*>]+`),
		// state is what people say of a password, where others would give it.
		state: whole(`\w*(?:ed|ing|ly|ble|less|word|secret|token)|wrong|(?:in)?correct|(?:in)?valid|empty|blank|null|nil|none|undefined|optional|mandatory|weak|strong|short|long|` +
			`fine|okay|right|good|same|different|unknown|hidden|shown|sent|kept|lost|unset|reset|gone|there|here|below|above|what|(?:in)?secure|(?:un)?safe|broken|stale|` +
			`random|plain(?:text)?|public|private|sensitive|temporary|present|absent|forgotten|given|known|true|false|string|that|this|enough|necessary|bcrypt|scrypt`),
		// technical words have digits and are no password: amounts, versions, algorithms, types, files and addresses.
		technical: whole(`[v#~^]?\d[\d.,x-]*[a-z%/]{0,5}|(?:sha|md|aes|rsa|argon|pbkdf|base|utf|oauth|u?int|[hre]s|ed|x|i|l|p|ipv|tls|http|python|float|postgres|mysql|windows|ubuntu|debian|android|chrome|firefox|safari|node|java|issue|ticket|line|port|user)-?\d[\w.-]*|\d+-?[a-z-]+|1password|.*(?:/|\.[a-z_]{2}|\.\.).*|[$%@*].*`),
		hash:      whole(`(?:0x)?[0-9a-f-]+`),
		chosen:    regexp.MustCompile(`^[A-Za-z][a-z]{4,}\d{2,}[!@#$%]*$`),
		runs:      regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+`),
	}
})

// hasTypedSecret reports whether text gives a credential in prose, or as a command's argument.
func hasTypedSecret(text string) bool {
	words := splitWords(text)
	for i := range words {
		if kind := cueAt(words, i); kind != noCue && (valueFollows(kind, words[i+1:]) || valuePrecedes(kind, words[:i+1])) {
			return true
		}
	}
	return false
}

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

func cueAt(words []word, i int) cue {
	text, v := words[i].text, terms()
	lower := strings.ToLower(text)
	switch {
	case !slices.ContainsFunc(v.stems, func(stem string) bool { return strings.Contains(lower, stem) }):
		return noCue
	case v.password.MatchString(text):
		// "pass" and "pin" are mostly verbs, and "pwd" a command.
		if (lower == "pass" || text == "pwd" || text == "pin") && !strings.HasPrefix(words[i].after, ":") && !strings.HasPrefix(words[i].after, " is ") {
			return loginCue
		}
		return passwordCue
	case v.token.MatchString(text):
		if i > 0 && v.otherKey.MatchString(words[i-1].text) {
			return loginCue
		}
		return tokenCue
	case v.login.MatchString(text), lower == "log" && strings.HasPrefix(words[i].after, " in"):
		return loginCue
	}
	return noCue
}

// valueFollows looks through the rest of a cue's sentence.
func valueFollows(kind cue, words []word) bool {
	// In "the password for the db is X" the cue introduces X. In "the password field is X" it does not.
	introduced, qualified, stated := true, false, false
	for i, w := range words[:min(len(words), reach)] {
		assigned := strings.ContainsAny(w.before, ":=")
		if !assigned && !stated && (strings.Contains(w.before, ". ") || strings.Contains(w.before, "\n") && i > 0 && !strings.Contains(w.before, "|") || strings.Contains(w.before, "?")) {
			return false
		}
		introduced = introduced && (!strings.ContainsAny(w.before, ",;()") || w.text == "type" || w.text == "enter") || qualified && (assigned || stated)
		if looksMadeUp(w.text) || kind != tokenCue && looksChosen(w) || introduced && isValue(kind, w, stated) {
			return true
		}
		stated = w.text == "is"
		qualified = qualified || i == 0 && slices.Contains([]string{"for", "of", "on"}, w.text) || i == 0 && w.before == " ("
		introduced = introduced && terms().link.MatchString(w.text)
	}
	return false
}

// valuePrecedes finds the value in "X is the password" and "use X as the API key". The cue is the last word.
func valuePrecedes(kind cue, words []word) bool {
	for i := len(words) - 2; kind != loginCue && i > max(0, len(words)-6); i-- {
		if words[i].text == "is" || words[i].text == "as" || words[i].text == "for" {
			value := words[i-1]
			named := words[i].text != "for" && !strings.HasPrefix(words[len(words)-1].after, " reset")
			return looksMadeUp(value.text) || named && isValue(kind, value, false)
		}
	}
	return false
}

// isValue judges a word that its cue introduces. stated means that "is" came before it.
func isValue(kind cue, w word, stated bool) bool {
	v, hasDigit := terms(), strings.ContainsAny(w.text, "0123456789")
	switch {
	case kind == loginCue || len(w.text) < 4 || strings.HasPrefix(w.after, "(") || strings.HasSuffix(w.before, "<") || strings.HasSuffix(w.before, "{"):
		return false
	case len(w.text) >= 16 && hasDigit && v.hash.MatchString(w.text), len(w.text) >= 10 && shortRuns(w.text) && !v.technical.MatchString(w.text) && !v.hash.MatchString(w.text):
		return true
	case kind == tokenCue:
		return false
	case strings.Trim(w.text, "0123456789") == "":
		return stated || strings.Contains(w.before, ":")
	case v.technical.MatchString(w.text):
		return false
	case hasDigit || strings.ContainsAny(w.text[:len(w.text)-1], "!@#$%^&"):
		return !strings.HasPrefix(w.text, "-") && (stated || !v.hash.MatchString(w.text))
	}
	// A plain word counts only where nothing follows it, as in "the password is swordfish."
	quoted := strings.TrimRight(w.before, "\"'`") != w.before
	last := w.after == "" || strings.ContainsAny(w.after[:1], ".,;\r\n")
	return stated && (quoted || last) && !v.state.MatchString(w.text) && strings.ToUpper(w.text) != w.text
}

// looksMadeUp reports whether a word is neither a name, a hash nor an id: it mixes both cases
// with digits, and has a sign as chosen passwords do or changes between them as random ones do.
func looksMadeUp(text string) bool {
	mixed := len(text) >= 8 && strings.ContainsAny(text, "0123456789") && strings.ToLower(text) != text && strings.ToUpper(text) != text
	if prefix, _, ok := strings.Cut(text, "_"); !mixed || ok && len(prefix) <= 5 && prefix == strings.ToLower(prefix) {
		return false // an id such as req_7Hq2Lm; the tokens that look so have rules of their own
	}
	if terms().hash.MatchString(text) || strings.Contains(text, "..") { // a range of commits
		return false
	}
	return shortRuns(text) || strings.ContainsAny(text[1:], "!@#$%^&") && !terms().technical.MatchString(text)
}

// looksChosen reports whether a word is a plain word with a number after it, as weak passwords are.
func looksChosen(w word) bool {
	v := terms()
	return v.chosen.MatchString(w.text) && !v.technical.MatchString(w.text) && !strings.HasPrefix(w.after, "(")
}

// shortRuns reports whether a word's runs of letters and of digits are too short to be words.
func shortRuns(text string) bool {
	runs := terms().runs.FindAllString(text, -1)
	return len(runs) >= 5 && len(strings.Join(runs, "")) < 3*len(runs)
}
