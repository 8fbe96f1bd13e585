package privacy

import (
	_ "embed"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/util/match"
)

var (
	//go:embed gitleaks/gitleaks.toml
	gitleaksRules []byte
	//go:embed ordinary.toml
	ordinaryRules []byte
)

const (
	// assignment opens the gitleaks rules that look for a name, an operator and a value.
	assignment = `(?i)[\w.-]{0,50}?`
	// A near rule's match lies within these distances of its keyword. Trying
	// only there is what makes a scan cheap.
	nearBefore, nearAfter = 80, 300
)

// ruleFile is the part of gitleaks' format that applies to text with no file name.
type ruleFile struct {
	Allowlist *allowlist
	Rules     []*rule
}

type rule struct {
	ID          string
	Regex       string
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []*allowlist

	near bool
}

type allowlist struct {
	Condition   string
	RegexTarget string
	Regexes     []string
	Stopwords   []string
}

var rules = sync.OnceValue(func() []*rule {
	var file, ours ruleFile
	if toml.Unmarshal(gitleaksRules, &file) != nil || toml.Unmarshal(ordinaryRules, &ours) != nil {
		panic("privacy: the embedded rules do not parse")
	}
	for _, r := range ours.Rules {
		r.near, r.Allowlists = true, append(r.Allowlists, ours.Allowlist)
	}
	var set []*rule
	for _, r := range append(ours.Rules, file.Rules...) {
		if r.Regex == "" {
			continue
		}
		r.near = r.near || strings.HasPrefix(r.Regex, assignment)
		// A list with AND also needs a file name. One that looks at the whole line
		// would excuse everything else on it, and a tool's result is a single line.
		r.Allowlists = slices.DeleteFunc(append(r.Allowlists, file.Allowlist), func(a *allowlist) bool {
			return a.Condition == "AND" || a.RegexTarget == "line"
		})
		set = append(set, r)
	}
	return set
})

func matchesRule(text string) bool {
	lower := lowerASCII(text)
	return slices.ContainsFunc(rules(), func(r *rule) bool { return r.matches(text, lower) })
}

func (r *rule) matches(text, lower string) bool {
	var hits []int
	for _, keyword := range r.Keywords {
		for at := 0; ; at += len(keyword) {
			i := strings.Index(lower[at:], keyword)
			if i < 0 {
				break
			}
			if !r.near {
				return r.finds(text)
			}
			at += i
			hits = append(hits, at)
		}
	}
	slices.Sort(hits)
	for i := 0; i < len(hits); {
		start, end := max(hits[i]-nearBefore, 0), hits[i]+nearAfter
		for i++; i < len(hits) && hits[i]-nearBefore <= end; i++ {
			end = hits[i] + nearAfter
		}
		if r.finds(text[start:min(end, len(text))]) {
			return true
		}
	}
	return false
}

func (r *rule) finds(text string) bool {
	return slices.ContainsFunc(match.Regexp(r.Regex).FindAllStringSubmatch(text, -1), func(groups []string) bool {
		secret := groups[r.SecretGroup]
		if i := slices.IndexFunc(groups[1:], func(g string) bool { return g != "" }); r.SecretGroup == 0 && i >= 0 {
			secret = groups[i+1]
		}
		if r.Entropy > 0 && entropy(secret) <= r.Entropy {
			return false
		}
		return !slices.ContainsFunc(r.Allowlists, func(a *allowlist) bool { return a.excuses(groups[0], secret) })
	})
}

func (a *allowlist) excuses(whole, secret string) bool {
	target := secret
	if a.RegexTarget == "match" {
		target = whole
	}
	return match.Contains(strings.ToLower(secret), a.Stopwords...) ||
		slices.ContainsFunc(a.Regexes, func(pattern string) bool { return match.Regexp(pattern).MatchString(target) })
}

// entropy is Shannon's, in bits a byte.
func entropy(s string) (bits float64) {
	var counts [256]int
	for i := range len(s) {
		counts[s[i]]++
	}
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(len(s))
			bits -= p * math.Log2(p)
		}
	}
	return bits
}

// lowerASCII keeps every offset, which strings.ToLower does not.
func lowerASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}
