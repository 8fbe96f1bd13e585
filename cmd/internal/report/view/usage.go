package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"jevctl/agent/store/config"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

// UseTable starts a table whose rows are some names and then [UseCells].
func UseTable(title string, names ...string) Table {
	return Table{
		Title: title, Evidence: report.Observed, Align: strings.Repeat("l", len(names)) + "rrrrrr",
		Header: append(names, "calls", "input", "cached", "output", "time", "cost"),
	}
}

// UseCells makes a row of a [UseTable].
func UseCells(u report.Use, names ...string) []string {
	input, output, spent := humanize.Unknown, humanize.Unknown, humanize.Unknown
	if u.Cost.Priced+u.Cost.NoPrice > u.Cost.Free || u.Input > 0 {
		input, output = humanize.Tokens(u.Input), humanize.Tokens(u.Output)
	}
	if u.MS > 0 {
		spent = humanize.Millis(u.MS)
	}
	return append(names, humanize.Count(u.Calls), input, humanize.Percent(u.CacheHit()), output, spent, u.Cost.String())
}

// purposeCells is [UseCells], but for Jev's cached share, which Jev does not report.
func purposeCells(purpose report.Purpose, u report.Use, names ...string) []string {
	cells := UseCells(u, names...)
	if purpose == report.Jev {
		cells[len(names)+2] = humanize.Unknown
	}
	return cells
}

// ModelTable lists use by model and purpose.
func ModelTable(models []report.ModelUse) Table {
	t := UseTable("Usage by model", "model", "for")
	var unpriced []string
	for _, m := range models {
		name := cmp.Or(m.Model, "unknown")
		t.addPriced(m.Cost, purposeCells(m.Purpose, m.Use, name, string(m.Purpose))...)
		if m.Cost.NoPrice > 0 && !slices.Contains(unpriced, name) {
			unpriced = append(unpriced, name)
		}
	}
	if len(unpriced) > 0 {
		t.Note = "No price is known for " + strings.Join(unpriced, ", ") + ". Add yours to prices.toml in jevctl's home."
	}
	return t
}

// modelTable is a ModelTable that says what the faster speeds added.
func modelTable(r *report.Report) Table {
	t := ModelTable(r.Usage.Models)
	for _, line := range speedLines(r.Usage) {
		t.Note = strings.TrimSpace(t.Note + " " + line + ".")
	}
	return t
}

func tierTable(r *report.Report) Table {
	t := UseTable("Work by tier", "tier", "share")
	for _, tier := range append(config.TierNames(), report.NoTier) {
		if use, ok := r.Usage.ByTier[tier]; ok {
			t.addPriced(use.Cost, UseCells(use, tier, humanize.Percent(stats.Ratio(use.Calls, r.Usage.ByPurpose[report.Work].Calls)))...)
		}
	}
	return t
}

func dayTable(r *report.Report) Table {
	t := UseTable("Usage by day", "day")
	for _, day := range r.Usage.Days {
		t.addPriced(day.Cost, UseCells(day.Use, day.Date)...)
	}
	t.Note = "Requests to Jev count as calls here."
	return t
}

// mostFirst orders keys by their counts.
func mostFirst[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}
