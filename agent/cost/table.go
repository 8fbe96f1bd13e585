// Package cost turns tokens into US dollars at API list prices. A subscription's
// quota is not measured in these. A model with no published price is assumed to
// cost what the newest priced model of its line does, and is marked as assumed.
// Whatever still has no price, or no usage, is counted as unknown, never as zero.
package cost

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex"
)

// Rate is a model's price in US dollars per million tokens.
type Rate struct {
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
}

// Table holds the price of each model that has one. Get one from Builtin or Load.
type Table struct {
	// AsOf is the date of the built-in prices.
	AsOf string `json:"as_of"`
	// Overridden lists the models whose price is the user's own.
	Overridden []string        `json:"overridden"`
	Models     map[string]Rate `json:"models"`

	// newest names the newest priced model of each line, such as "astra".
	newest map[string]string
}

// Builtin returns the list prices of OpenAI's standard service tier, and TypeSafe's.
// Models before 5.6 charge nothing extra for a cache write.
func Builtin() Table {
	t := Table{AsOf: "2026-11-25", Models: map[string]Rate{}, newest: map[string]string{}}
	add := func(rate Rate, models ...string) {
		for _, model := range models {
			t.set(model, rate)
		}
	}
	add(Rate{1.25, 0.125, 1.25, 10}, "gpt-5", "gpt-5-codex", "gpt-5.1", "gpt-5.1-codex", "gpt-5.1-codex-max")
	add(Rate{0.25, 0.025, 0.25, 2}, "gpt-5-mini", "gpt-5.1-codex-mini")
	add(Rate{1.75, 0.175, 1.75, 14}, "gpt-5.2", "gpt-5.2-codex", "gpt-5.3-codex")
	add(Rate{0.75, 0.075, 0.75, 4.50}, "gpt-5.4-mini")
	add(Rate{2.50, 0.25, 2.50, 15}, "gpt-5.4")
	add(Rate{5, 0.50, 5, 30}, "gpt-5.5")
	add(Rate{0.20, 0.02, 0.25, 1.20}, "gpt-5.6-luna")
	add(Rate{2, 0.20, 2.50, 12}, "gpt-5.6-terra")
	add(Rate{4, 0.40, 5, 20}, "gpt-5.6-sol")
	add(Rate{0.10, 0.01, 0.125, 0.50}, "gpt-6-luna")
	add(Rate{2, 0.20, 2.50, 10}, "gpt-6-sol")
	add(Rate{10, 1, 12.50, 50}, "gpt-6-astra")
	add(Rate{1, 0.05, 1.25, 5}, "gpt-6.1-terra")
	add(Rate{2, 0.10, 2.50, 10}, "gpt-6.1-sol", "gpt-6.2-sol")
	add(Rate{8, 0.40, 10, 40}, "gpt-6.2-astra")
	add(Rate{0.042, 0.042, 0.042, 0}, "jev-1.13.0", "jev-1.14.0")
	return t
}

func (t Table) set(model string, rate Rate) {
	t.Models[model] = rate
	generation, line := codex.SplitSlug(model)
	if newest, _ := codex.SplitSlug(t.newest[line]); slices.Compare(generation, newest) > 0 {
		t.newest[line] = model
	}
}

// String says what the prices are, for the foot of a report.
func (t Table) String() string {
	text := "API list prices of " + t.AsOf
	if n := len(t.Overridden); n > 0 {
		text += fmt.Sprintf(" (%d set by you)", n)
	}
	return text + ", not subscription quota"
}

// Newest names the newest priced model of a line, such as "sol".
func (t Table) Newest(line string) string { return t.newest[line] }

// Rate returns a model's price, which may be an assumed one: see AssumedFrom.
func (t Table) Rate(model string) (Rate, bool) {
	priced, _ := t.pricedAs(model)
	rate, ok := t.Models[priced]
	return rate, ok
}

// AssumedFrom names the model whose price is used for a model that has none of its own.
// It returns "" if the model has a price of its own, or if none can be assumed.
func (t Table) AssumedFrom(model string) string {
	if priced, assumed := t.pricedAs(model); assumed {
		return priced
	}
	return ""
}

// pricedAs returns the entry of Models that prices a model, or "". A dated snapshot costs what its model costs.
func (t Table) pricedAs(model string) (priced string, assumed bool) {
	model = strings.ToLower(model)
	if _, ok := t.Models[model]; ok {
		return model, false
	}
	if cut := len(model) - len("-"+time.DateOnly); cut > 0 && model[cut] == '-' {
		if _, err := time.Parse(time.DateOnly, model[cut+1:]); err == nil {
			return t.pricedAs(model[:cut])
		}
	}
	generation, line := codex.SplitSlug(model)
	if generation == nil {
		return "", false
	}
	priced, assumed = t.newest[line]
	return priced, assumed
}
