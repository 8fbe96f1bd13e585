package router

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/store/config"
)

type mandatePatterns struct {
	quoted, runsOn, sentenceEnd, hedge, retraction *regexp.Regexp
	forms                                          []*regexp.Regexp
}

// The forms are few and each spans a whole sentence. Astra, Luna, Sol and Terra are also
// databases, coins and people, and a false mandate spends the user's money.
var patterns = sync.OnceValue(func() mandatePatterns {
	const (
		polite = `^(?:(?:hi|thanks|yes|no,|ok|okay|actually|now|then|and|also|please|kindly|just|can you|could you|would you),? )*`
		name   = `(?:the )?(gpt[- ]?\d{1,2}(?:\.\d{1,2})?(?:[- ](?:luna|terra|sol|astra))?|luna|terra|sol|astra|frontier)(?: model| tier)?`
		verb   = `(?:review|check|double-check|audit|analy[sz]e|debug|solve|fix|answer|handle|plan|finish|retry|redo|do)`
		// "Fix the issue with Astra" and "check this connection with Astra" say what is broken, and not who is to mend it.
		work   = `(?:change|diff|patch|pr|pull request|commit|branch|code|file|function|plan|design|work|task|question|review|one)s?`
		fault  = `(?:bug|crash|error|failure|issue|problem|test)s?`
		these  = `(?:this|that|these|those)`
		object = `(?:it|` + these + `(?:(?: [\w./-]+)? (?:` + work + `|` + fault + `))?|(?:the|my|our)(?: [\w./-]+)? ` + work + `)`
		end    = `(?: instead)?(?:,? please)?$`
	)
	return mandatePatterns{
		quoted:      regexp.MustCompile("(?ms)(?:```|~~~).*?(?:```|~~~|\\z)|`[^`]*`|\"[^\"]*\"|“[^”]*”|(?:^|\\s)['‘][^'’]*['’]|^(?:\\s*>|    |\\t)[^\\n]*"),
		runsOn:      regexp.MustCompile(`([,:]|\bnot|\bnever|n['’]t)\s*\n`),
		sentenceEnd: regexp.MustCompile(`[.!?;]+(?:\s+|$)|\n`),
		hedge:       regexp.MustCompile(`\b(?:not|never|without|unless|if|whether|or)\b|n['’]t\b`),
		retraction:  regexp.MustCompile(`\b(?:not|never|stop|don['’]?t) (?:use|using) ` + name + `\b`),
		forms: []*regexp.Regexp{
			regexp.MustCompile(polite + `(?:use|switch to) ` + name + `(?: for ` + object + `| for this turn| to ` + verb + ` ` + object + `(?: (?:in|of|on|for|and) .*)?)?` + end),
			regexp.MustCompile(polite + verb + ` ` + object + `(?: again)? (?:with|using) ` + name + end),
		},
	}
})

// mandateIn returns the tier or model that the prompts last asked for, or "".
func mandateIn(prompts []string) string {
	// A request stands in a short sentence, at the start or the end of whatever was pasted with it.
	const maxSentence, maxPrompt = 200, 64 << 10
	var name string
	for _, prompt := range prompts {
		if len(prompt) > maxPrompt {
			first, _, _ := strings.Cut(prompt, "\n")
			prompt = first[:min(len(first), maxPrompt)]
		}
		prompt = strings.ToLower(prompt)
		if !namesModel(prompt) {
			continue
		}
		p := patterns()
		prompt = p.runsOn.ReplaceAllString(p.quoted.ReplaceAllString(prompt, " _ "), "$1 ")
		for _, sentence := range p.sentenceEnd.Split(prompt, -1) {
			if len(sentence) <= maxSentence && namesModel(sentence) {
				name = p.after(strings.Join(strings.Fields(sentence), " "), name)
			}
		}
	}
	if rest, ok := strings.CutPrefix(name, "gpt"); ok {
		return "gpt-" + strings.ReplaceAll(strings.TrimLeft(rest, "- "), " ", "-")
	}
	return name
}

// after returns the name that stands once a sentence is said.
func (p mandatePatterns) after(sentence, name string) string {
	if match := p.retraction.FindStringSubmatch(sentence); match != nil && strings.Contains(name, match[1]) {
		return ""
	}
	for _, form := range p.forms {
		if match := form.FindStringSubmatch(sentence); match != nil && !p.hedge.MatchString(sentence) {
			return match[1]
		}
	}
	return name
}

// namesModel spares nearly every prompt the regular expressions.
func namesModel(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < 'a' || r > 'z' }) {
		if slices.Contains([]string{"gpt", config.Luna, config.Terra, config.Sol, config.Frontier, frontierLine}, word) {
			return true
		}
	}
	return false
}

// mandate returns what the user asked for by name, and the pair that would honour it.
func mandate(prompts []string, lineup *Lineup) (name string, pair codex.Pair) {
	name, tiers := mandateIn(prompts), lineup.tiers
	switch name {
	case "":
		return "", codex.Pair{}
	case "gpt-6":
		if generation, _ := codex.SplitSlug(lineup.Baseline.Pair.Model); len(generation) > 0 && generation[0] == 6 {
			return "", codex.Pair{} // the baseline is a GPT-6 model already
		}
		return name, pairOf(tiers.Frontier)
	case frontierLine:
		return name, pairOf(tiers.Frontier)
	}
	if tier := tiers.Named(name); tier != nil {
		return name, pairOf(*tier)
	}
	pair = lineup.Baseline.Pair
	if tier := tiers.Named(TierOf(tiers, name)); tier != nil && len(tier.Efforts) > 0 {
		pair = pairOf(*tier)
	}
	pair.Model = name
	return name, pair
}
