package cost

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
)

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
	old, known := t.Rate(model)
	if !known || t.AssumedFrom(model) != "" {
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
