// Package cost turns tokens into US dollars at API list prices. A subscription's
// quota is not measured in these. A model with no published price is assumed to
// cost what the newest priced model of its line does, and is marked as assumed.
// Whatever still has no price, or no usage, is counted as unknown, never as zero.
package cost

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
)

// Rate is a model's price in US dollars per million tokens.
type Rate struct {
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
}

// Price is what one model costs. Its Rate is zero unless it is Known.
type Price struct {
	Rate
	Known bool
	// AssumedFrom names the model whose price is used for one that has none of its own.
	AssumedFrom string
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

// Price looks up a model at the standard speed. A dated snapshot costs what its model costs.
func (t Table) Price(model string) Price {
	model = strings.ToLower(model)
	if rate, ok := t.Models[model]; ok {
		return Price{Rate: rate, Known: true}
	}
	if cut := len(model) - len("-"+time.DateOnly); cut > 0 && model[cut] == '-' {
		if _, err := time.Parse(time.DateOnly, model[cut+1:]); err == nil {
			return t.Price(model[:cut])
		}
	}
	if generation, line := codex.SplitSlug(model); generation != nil && t.newest[line] != "" {
		return Price{Rate: t.Models[t.newest[line]], Known: true, AssumedFrom: t.newest[line]}
	}
	return Price{}
}

// maxRate is far above any price per million tokens, and keeps out infinity.
const maxRate = 100_000

// File is where the user's own prices are.
func File(h home.Home) string { return h.Path("prices.toml") }

type override struct {
	Input      *float64 `toml:"input"`
	Cached     *float64 `toml:"cached"`
	CacheWrite *float64 `toml:"cache_write"`
	Output     *float64 `toml:"output"`
}

// Load returns the built-in prices, with the user's own laid over them.
func Load(h home.Home) (Table, error) {
	const next = `give each model a table such as ["gpt-6.3-astra"], quotes included, with input, cached, cache_write and output in dollars per million tokens`
	table := Builtin()
	var overrides map[string]override
	if err := tomlfile.Read(File(h), &overrides); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Table{}, hint.With(err, next)
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if err := table.apply(strings.ToLower(strings.TrimSpace(name)), overrides[name]); err != nil {
			return Table{}, hint.With(fmt.Errorf("%s: %q %w", File(h), name, err), next)
		}
	}
	return table, nil
}

func (t *Table) apply(model string, o override) error {
	if slices.Contains(t.Overridden, model) {
		return errors.New("is given twice")
	}
	old := t.Price(model)
	if !old.Known || old.AssumedFrom != "" {
		if o.Input == nil || o.Cached == nil || o.Output == nil {
			return errors.New("has no built-in price, so it needs input, cached and output")
		}
		old.CacheWrite = *o.Input
	}
	rate := Rate{
		Input:      *cmp.Or(o.Input, &old.Input),
		Cached:     *cmp.Or(o.Cached, &old.Cached),
		CacheWrite: *cmp.Or(o.CacheWrite, &old.CacheWrite),
		Output:     *cmp.Or(o.Output, &old.Output),
	}
	for _, usd := range []float64{rate.Input, rate.Cached, rate.CacheWrite, rate.Output} {
		if inRange := usd >= 0 && usd <= maxRate; !inRange {
			return fmt.Errorf("has the price %v, which is not from 0 to %d", usd, maxRate)
		}
	}
	t.set(model, rate)
	t.Overridden = append(t.Overridden, model)
	return nil
}
