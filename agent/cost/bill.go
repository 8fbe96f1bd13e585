package cost

import (
	"cmp"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

const (
	// creditsPerDollar is what ChatGPT's rate card charges for a dollar of list price.
	creditsPerDollar = 25
	// longContext is the input above which a whole call is billed at higher rates.
	longContext = 272_000
)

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

// PriceAt is Price at a speed.
func (t Table) PriceAt(model string, speed Speed) Price {
	p := t.Price(model)
	times, assumed := speed.Multiplier(model)
	if p.Rate = (Rate{times * p.Input, times * p.Cached, times * p.CacheWrite, times * p.Output}); assumed {
		p.AssumedFrom = cmp.Or(p.AssumedFrom, "gpt-6.2")
	}
	return p
}

// Request is the cost of one request that comes to usd at this price's rate.
func (p Price) Request(usd float64) Cost {
	switch {
	case !p.Known:
		return Cost{NoPrice: 1}
	case p.AssumedFrom != "":
		return Cost{USD: usd, Priced: 1, Assumed: 1}
	}
	return Cost{USD: usd, Priced: 1}
}

// Call prices one response. A server that reports no cache writes bills none,
// but without the cached share the cost could be off twentyfold, so it is unknown.
func (p Price) Call(u record.Usage) Cost {
	if !Known(u) {
		return Cost{NoUsage: 1}
	}
	written := orZero(u.CacheWrite)
	plain := max(0, *u.Input-*u.Cached-written)
	input := float64(plain)*p.Input + float64(*u.Cached)*p.Cached + float64(written)*p.CacheWrite
	output := float64(*u.Output) * p.Output
	if *u.Input > longContext {
		input, output = 2*input, 1.5*output
	}
	return p.Request((input + output) / 1e6)
}

// Call prices one response at the standard speed.
func (t Table) Call(model string, u record.Usage) Cost { return t.Price(model).Call(u) }

// Bill prices a recorded call at its speed and under its login, had it used those tokens
// on that model. With a ChatGPT login it has credits too, and Guardian's calls are free.
func (t Table) Bill(call *record.Call, model string, u record.Usage) Cost {
	chatGPT := call.Login == codex.LoginChatGPT
	if chatGPT && (call.CallKind == codex.KindGuardian || call.CallKind == codex.KindClassifier) && !slices.Contains(t.Overridden, model) {
		return Cost{Priced: 1, Free: 1}
	}
	price := t.PriceAt(model, SpeedOf(call.ServiceTier))
	c := price.Call(u)
	if chatGPT {
		u.CacheWrite = nil // in credits, a write to the cache costs what any input does
		c.Credits = price.Call(u).USD * creditsPerDollar
	}
	return c
}

// Jev prices one request to Jev. It costs nothing if none was sent.
func (t Table) Jev(model string, u record.JevUse) Cost {
	p := t.Price(model)
	switch {
	case u == record.JevUse{}:
		return Cost{}
	case u.JevInputTokens == nil || u.JevOutputTokens == nil && p.Output > 0:
		return Cost{NoUsage: 1}
	}
	return p.Request((float64(*u.JevInputTokens)*p.Input + float64(orZero(u.JevOutputTokens))*p.Output) / 1e6)
}

func orZero(tokens *int64) int64 { return *cmp.Or(tokens, new(int64)) }
