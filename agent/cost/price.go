// Package cost turns tokens into US dollars at API list prices. A subscription's
// quota is not measured in these. What has no price or no usage stays unknown:
// it is counted, and never added as zero.
package cost

import (
	"fmt"
	"strings"
	"time"

	"jevctl/agent/store/record"
)

// Rate is a model's price in US dollars per million tokens.
type Rate struct {
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
}

// Table holds the price of each model that has one.
type Table struct {
	// AsOf is the date of the built-in prices.
	AsOf string `json:"as_of"`
	// Overridden lists the models whose price is the user's own.
	Overridden []string        `json:"overridden"`
	Models     map[string]Rate `json:"models"`
}

// Builtin returns the list prices of OpenAI's standard service tier, and TypeSafe's.
func Builtin() Table {
	jev := Rate{0.042, 0.042, 0.042, 0}
	return Table{AsOf: "2026-11-25", Models: map[string]Rate{
		"gpt-5.6-luna":  {0.20, 0.02, 0.25, 1.20},
		"gpt-5.6-terra": {2, 0.20, 2.50, 12},
		"gpt-5.6-sol":   {4, 0.40, 5, 20},
		"gpt-6-luna":    {0.10, 0.01, 0.125, 0.50},
		"gpt-6-sol":     {2, 0.20, 2.50, 10},
		"gpt-6-astra":   {10, 1, 12.50, 50},
		"gpt-6.1-terra": {1, 0.05, 1.25, 5},
		"gpt-6.1-sol":   {2, 0.10, 2.50, 10},
		"gpt-6.2-sol":   {2, 0.10, 2.50, 10},
		"gpt-6.2-astra": {8, 0.40, 10, 40},
		"jev-1.13.0":    jev,
		"jev-1.14.0":    jev,
	}}
}

// String says what the prices are, for the foot of a report.
func (t Table) String() string {
	text := "API list prices of " + t.AsOf
	if n := len(t.Overridden); n > 0 {
		text += fmt.Sprintf(" (%d set by you)", n)
	}
	return text + ", not subscription quota"
}

// Rate returns a model's price. A dated snapshot costs what its model costs.
func (t Table) Rate(model string) (Rate, bool) {
	model = strings.ToLower(model)
	rate, ok := t.Models[model]
	if cut := len(model) - len("-"+time.DateOnly); !ok && cut > 0 {
		if _, err := time.Parse("-"+time.DateOnly, model[cut:]); err == nil {
			rate, ok = t.Models[model[:cut]]
		}
	}
	return rate, ok
}

// longContext is the input above which a whole call is billed at higher rates.
const longContext = 272_000

// Call prices one response. A server that reports no cache writes bills none,
// but without the cached share the cost could be off twentyfold, so it is unknown.
func (t Table) Call(model string, u record.Usage) Cost {
	if u.Input == nil || u.Cached == nil || u.Output == nil {
		return Cost{NoUsage: 1}
	}
	rate, ok := t.Rate(model)
	if !ok {
		return Cost{NoPrice: 1}
	}
	var written int64
	if u.CacheWrite != nil {
		written = *u.CacheWrite
	}
	plain := max(0, *u.Input-*u.Cached-written)
	input := float64(plain)*rate.Input + float64(*u.Cached)*rate.Cached + float64(written)*rate.CacheWrite
	output := float64(*u.Output) * rate.Output
	if *u.Input > longContext {
		input, output = 2*input, 1.5*output
	}
	return Cost{USD: (input + output) / 1e6, Priced: 1}
}

// Jev prices one request to Jev. It costs nothing if none was sent.
func (t Table) Jev(model string, u record.JevUse) Cost {
	if u == (record.JevUse{}) {
		return Cost{}
	}
	rate, ok := t.Rate(model)
	switch {
	case u.JevInputTokens == nil || u.JevOutputTokens == nil && rate.Output > 0:
		return Cost{NoUsage: 1}
	case !ok:
		return Cost{NoPrice: 1}
	}
	usd := float64(*u.JevInputTokens) * rate.Input
	if u.JevOutputTokens != nil {
		usd += float64(*u.JevOutputTokens) * rate.Output
	}
	return Cost{USD: usd / 1e6, Priced: 1}
}
