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

// addUse appends a row to a [UseTable].
func (t *Table) addUse(purpose report.Purpose, u report.Use, names ...string) {
	cells := UseCells(u, names...)
	if purpose == report.Jev { // Jev reports no cached share
		cells[len(names)+2] = humanize.Unknown
	}
	t.addPriced(u.Cost, cells...)
}

// ModelTable lists use by model and purpose.
func ModelTable(models []report.ModelUse) Table {
	t := UseTable("Usage by model", "model", "for")
	var unpriced []string
	for _, m := range models {
		name := cmp.Or(m.Model, "unknown")
		t.addUse(m.Purpose, m.Use, name, string(m.Purpose))
		if m.Cost.NoPrice > 0 && !slices.Contains(unpriced, name) {
			unpriced = append(unpriced, name)
		}
	}
	if len(unpriced) > 0 {
		t.Note = "No price is known for " + strings.Join(unpriced, ", ") + ". Add yours to prices.toml in jevctl's home."
	}
	return t
}

func tierTable(r *report.Report) Table {
	t := UseTable("Work by tier", "tier", "share")
	for _, tier := range append(config.TierNames(), report.NoTier) {
		if use, ok := r.Usage.ByTier[tier]; ok {
			t.addUse(report.Work, use, tier, shareOfWork(r, use))
		}
	}
	return t
}

func shareOfWork(r *report.Report, u report.Use) string {
	return humanize.Percent(stats.Ratio(u.Calls, r.Usage.ByPurpose[report.Work].Calls))
}

func dayTable(r *report.Report) Table {
	t := UseTable("Usage by day", "day")
	for _, day := range r.Usage.Days {
		t.addUse("", day.Use, day.Date)
	}
	t.Note = "Requests to Jev count as calls here."
	return t
}

// mostFirst orders keys by their counts.
func mostFirst[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}
