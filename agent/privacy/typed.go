package privacy

import (
	"slices"
	"strings"
	"sync"

	"jevctl/agent/util/match"
)

// People type a credential in more ways than patterns can list, so two things are weighed:
// the shape of each word, and the cues, which are words such as "password". The less a word
// looks like a credential, the more a cue must point to it. One that is unmistakable needs
// none, a likely one needs a cue nearby, and any word counts in "the password is X".

const (
	// reach is how many words from its cue a value is looked for.
	reach = 10
	// keyLength is that of most keys with no prefix. Longer runs of hex digits are mostly hashes.
	keyLength = 32
)

// cue is what a word says about the words around it.
type cue int

const (
	noCue       cue = iota
	loginCue        // a credential may be near
	variableCue     // an environment variable that is being set, whatever its name
	tokenCue        // names a credential that a machine made
	passwordCue     // names one that a person may have chosen
)

// The patterns of whole words that are cues, or stand beside one.
const (
	// cueStems spare most words the patterns: every cue but a variable holds one.
	cueStems     = "pass pw psk pin wort woord contraseña senha пароль 密 パス 비밀 token secret key bearer pat 令牌 log cred auth cookie sign user admin root account lock crypt protect"
	passwordWord = `(?i)[\w.$#-]*(?:pass(?:word|wd|phrase|code|wort)|(?:\b|_|store|key|require)pass|(?:\b|_)pwd?)(?:'s)?|pin|psk|kennwort|contraseña|senha|passe|wachtwoord|пароль|.*(?:密码|密碼|パスワード|비밀번호).*`
	tokenWord    = `(?i)[\w.$/-]*(?:token|secret|(?:\b|_|api|access|license)key)(?:'s)?|bearer|pat|.*(?:密钥|令牌).*`
	loginWord    = `(?i)[\w.-]*(?:login|logon|creds|credentials?|auth|authenticate|cookie)|sign|user(?:name)?|add_?user|admin|account|unlock|locked|(?:en|de)crypt(?:ed)?|protected|passwords|tokens|secrets`
	variableWord = `[A-Z][A-Z\d]*_[A-Z\d_]+`
	// An otherKeyWord goes before a "key" or "token" that opens nothing.
	otherKeyWord = `(?i)cache|primary|foreign|idempotency|sort|partition|public|host|object|s3|row|map|unique|duplicate|gpg|pgp|rsa|eddsa|design|page|continuation|by`
	linkWord     = `(?i)is|it's|was|be|to|as|now|still|just|should|will|set|changed|here|value|type|enter|use|both|ist|es|est|é|[-*>]+`
	// An otherRootWord goes before a "root" that is no account.
	otherRootWord = `(?i)the|its|repo|repository|project|workspace|package|module`
	// A stateWord is what people say of a password, where others would give it.
	stateWord = `(?i)\w*(?:ed|ing|ly|ble|less|word|secret|token)|wrong|(?:in)?correct|(?:in)?valid|empty|blank|null|nil|none|undefined|optional|mandatory|weak|strong|short|long|` +
		`fine|okay|right|good|same|different|unknown|hidden|shown|sent|kept|lost|unset|reset|gone|there|here|below|above|what|(?:in)?secure|(?:un)?safe|broken|stale|` +
		`random|plain(?:text)?|public|private|sensitive|temporary|present|absent|forgotten|given|known|true|false|string|that|this|enough|necessary|bcrypt|scrypt`
)

var stems = sync.OnceValue(func() []string { return strings.Fields(cueStems) })

// hasTypedSecret reports whether text gives a credential in prose, or as a command's argument.
func hasTypedSecret(text string) bool {
	words, previous := splitWords(text), ""
	for i, w := range words {
		if words[i].shape = shapeOf(w, previous); words[i].shape == unmistakable {
			return true
		}
		if w.text != "is" {
			previous = w.text
		}
	}
	for i := range words {
		if speaksForItself(words, i) {
			return true
		}
		kind := cueAt(words, i)
		if kind == noCue {
			continue
		}
		// A heading may stand above its value, but not below it.
		start := i
		for start > max(0, i-reach) && !strings.Contains(words[start].before, "\n") {
			start--
		}
		before, after := words[start:i], words[i+1:min(len(words), i+1+reach)]
		if slices.ContainsFunc(before, kind.suits) || slices.ContainsFunc(after, kind.suits) ||
			kind.introduces(after) || kind.names(before) && !strings.HasPrefix(words[i].after, " reset") {
			return true
		}
	}
	return hasSeedPhrase(words)
}

// speaksForItself reports whether a word needs no cue: it is passed as code passes a password,
// as in connect(host, "scott", "tiger123"), or it looks like a key and nothing nearby calls it an id or a hash.
func speaksForItself(words []word, i int) bool {
	switch w := words[i]; w.shape {
	case chosen, random:
		return match.Whole(`["']?, ?["']`, w.before) && match.Whole(`(?s)["'](?:\)|, ?["'][^"']*).*`, w.after) &&
			slices.ContainsFunc(words[max(0, i-5):i], func(w word) bool { return strings.HasPrefix(w.after, "(") })
	case opaque:
		near := words[max(0, i-reach):min(len(words), i+reach)]
		return len(w.text) == keyLength && !slices.ContainsFunc(near, func(w word) bool {
			return match.Whole(labelWord, w.text) || match.Whole(otherKeyWord, w.text)
		})
	}
	return false
}

func cueAt(words []word, i int) cue {
	w := words[i]
	lower := strings.ToLower(w.text)
	switch {
	case !match.Contains(lower, stems()...):
	case match.Whole(passwordWord, w.text):
		// "pass" and "pin" are mostly verbs, and "pwd" a command.
		if (lower == "pass" || w.text == "pwd" || w.text == "pin") && !match.HasPrefix(w.after, ":", " is ") {
			return loginCue
		}
		return passwordCue
	case match.Whole(tokenWord, w.text):
		if i > 0 && match.Whole(otherKeyWord, words[i-1].text) {
			return noCue
		}
		return tokenCue
	case lower == "root": // more often a folder or a cause than the account
		if !strings.HasPrefix(w.after, " cause") && (i == 0 || !match.Whole(otherRootWord, words[i-1].text)) {
			return loginCue
		}
	case match.Whole(loginWord, w.text), lower == "log" && strings.HasPrefix(w.after, " in"):
		return loginCue
	}
	if strings.HasPrefix(w.after, "=") && match.Whole(variableWord, w.text) && !match.Whole(labelWord, w.text) {
		return variableCue
	}
	return noCue
}

// suits reports whether a word's shape is enough, anywhere near the cue.
func (kind cue) suits(w word) bool {
	return w.shape == random || w.shape == opaque && kind == tokenCue || w.shape == chosen && (kind == passwordCue || kind == loginCue)
}

// introduces finds the value in "the password is X" and "the password for the db is X",
// but not in "the password field is X".
func (kind cue) introduces(after []word) bool {
	introduced, qualified, stated := true, false, false
	for i, w := range after {
		assigned := strings.ContainsAny(w.before, ":=") || i > 0 && after[i-1].text == "-"
		endsSentence := match.Contains(w.before, ". ", "?") || i > 0 && strings.Contains(w.before, "\n")
		if endsSentence && !assigned && !stated {
			return false
		}
		introduced = introduced && (!strings.ContainsAny(w.before, ",;()") || match.Listed("type enter it's", w.text)) || qualified && (assigned || stated)
		if introduced && kind.accepts(w, stated) {
			return true
		}
		stated = strings.EqualFold(w.text, "is") || w.text == "it's"
		qualified = qualified || i == 0 && (match.Listed("for of on", w.text) || w.before == " (")
		introduced = introduced && match.Whole(linkWord, w.text)
	}
	return false
}

// names finds the value in "X is the password" and "use X as the API key".
func (kind cue) names(before []word) bool {
	for i := len(before) - 1; i > max(0, len(before)-5); i-- {
		if before[i].text == "is" || before[i].text == "as" {
			return kind.accepts(before[i-1], false)
		}
	}
	return false
}

// accepts judges a word that the cue points to. stated means that "is" came before it.
func (kind cue) accepts(w word, stated bool) bool {
	hasDigit := strings.ContainsAny(w.text, digits)
	switch {
	case kind == loginCue || len(w.text) < 4 || strings.HasPrefix(w.after, "(") || strings.HasSuffix(w.before, "<") || strings.HasSuffix(w.before, "{"):
		return false
	case match.Whole(hexWord, w.text) && hasDigit && len(w.text) >= 16:
		return true
	case len(w.text) >= 10 && shortRuns(w.text) && !match.Whole(technicalWord, w.text) && !match.Whole(hexWord, w.text):
		return kind != variableCue || hasDigit && !strings.ContainsAny(w.text, ".-")
	case kind != passwordCue:
		return false
	case strings.Trim(w.text, digits) == "":
		return stated || strings.Contains(w.before, ":")
	case match.Whole(technicalWord, w.text):
		return false
	case hasDigit || strings.ContainsAny(w.text[:len(w.text)-1], "!@#$%^&"):
		return stated || !match.Whole(hexWord, w.text)
	}
	// A plain word counts only where nothing follows it, as in "the password is swordfish."
	quoted := strings.TrimRight(w.before, "\"'`") != w.before
	last := w.after == "" || strings.ContainsAny(w.after[:1], ".,;\r\n")
	return stated && (quoted || last) && !match.Whole(stateWord, w.text) && strings.ToUpper(w.text) != w.text
}
