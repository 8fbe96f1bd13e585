package cost

import (
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

// creditsPerDollar is what ChatGPT's rate card charges for a dollar of list price.
const creditsPerDollar = 25

// Speed is a faster service tier, by the name that Codex shows.
type Speed string

// The speeds.
const (
	Standard  Speed = ""
	Fast      Speed = "Fast"
	Ultrafast Speed = "Ultrafast"
)

// SpeedOf reads a request's service_tier. Any tier that it does not know is priced as Standard.
func SpeedOf(serviceTier string) Speed {
	switch serviceTier {
	case "priority", "fast":
		return Fast
	case "ultrafast":
		return Ultrafast
	}
	return Standard
}

// Multiplier is how many times its standard price a model costs at this speed.
// Ultrafast has a published price only on GPT-6.2, which is assumed for the others.
func (s Speed) Multiplier(model string) (times float64, assumed bool) {
	switch {
	case s == Ultrafast:
		return 3, !strings.HasPrefix(model, "gpt-6.2-")
	case s == Fast && strings.HasPrefix(model, "gpt-5.5"):
		return 2.5, false
	case s == Fast:
		return 2, false
	}
	return 1, false
}

// Bill prices a recorded call at its speed and under its login, had it used those tokens
// on that model. With a ChatGPT login it has credits too, and Guardian's calls are free.
func (t Table) Bill(call *record.Call, model string, u record.Usage) Cost {
	chatGPT := call.Login == codex.LoginChatGPT
	if chatGPT && (call.CallKind == codex.KindGuardian || call.CallKind == codex.KindClassifier) && !slices.Contains(t.Overridden, model) {
		return Cost{Priced: 1, Free: 1}
	}
	c := t.Call(model, u)
	times, assumed := SpeedOf(call.ServiceTier).Multiplier(model)
	if c.USD *= times; assumed {
		c.Assumed = c.Priced
	}
	if chatGPT {
		u.CacheWrite = nil // in credits, a write to the cache costs what any input does
		c.Credits = t.Call(model, u).USD * times * creditsPerDollar
	}
	return c
}

// Newest names the newest priced model of a line, such as "sol".
func (t Table) Newest(line string) string { return t.newest[line] }
