package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

// UseTable starts a table whose rows are some names and then [UseCells].
func UseTable(title string, names ...string) Table {
	align := strings.Repeat("l", len(names)) + "rrrrrrr"
	return observed(title, align, append(names, "calls", "input", "cached", "output", "time", "cost", "credits")...)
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
	return append(names, humanize.Count(u.Calls), input, humanize.Percent(u.CacheHit()), output, spent, u.Cost.String(), credits(u.Cost))
}

// addUse appends a row to a [UseTable].
func (t *Table) addUse(purpose report.Purpose, u report.Use, names ...string) {
	cells := UseCells(u, names...)
	if purpose == report.Jev { // Jev reports no cached share
		cells[len(names)+2] = humanize.Unknown
	}
	t.Add(cells...)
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

func modelTable(r *report.Report) Table { return ModelTable(r.Usage.Models) }

func tierTable(r *report.Report) Table {
	t := UseTable("Work by tier", "tier", "share")
	for _, tier := range append(config.TierNames(), report.NoTier) {
		if use, ok := r.Usage.ByTier[tier]; ok {
			t.Add(UseCells(use, tier, shareOfWork(r, use))...)
		}
	}
	return t
}

func shareOfWork(r *report.Report, u report.Use) string {
	return share(u.Calls, r.Usage.ByPurpose[report.Work].Calls)
}

func dayTable(r *report.Report) Table {
	t := UseTable("Usage by day", "day")
	for _, day := range r.Usage.Days {
		t.Add(UseCells(day.Use, day.Date)...)
	}
	t.Note = "Requests to Jev count as calls here."
	return t
}

// credits words the part of a cost that was run up under a ChatGPT login.
func credits(c cost.Cost) string {
	if c.Credits == 0 {
		return humanize.Unknown
	}
	return c.Format(func(float64) string {
		if c.Credits < 10 {
			return fmt.Sprintf("%.2g", max(c.Credits, 0.001))
		}
		return humanize.Count(int(c.Credits + 0.5))
	})
}

// dollarsAndCredits is a cost in dollars, and in credits if it has any.
func dollarsAndCredits(c cost.Cost) string {
	if c.Credits == 0 {
		return c.String()
	}
	return c.String() + " (" + credits(c) + " credits)"
}

func speedLines(u report.Usage) (lines []string) {
	for _, speed := range slices.Sorted(maps.Keys(u.Speeds)) {
		added := u.Speeds[speed]
		lines = append(lines, fmt.Sprintf("%s added %s to the cost of %s", speed, dollarsAndCredits(added), humanize.Plural(added.Priced, "call")))
	}
	return lines
}

func limitLines(r *report.Report) (lines []string) {
	for _, limit := range r.Limits {
		lines = append(lines, limit.Describe(time.Now()))
	}
	return lines
}

func limitTable(r *report.Report) Table {
	t := observed("Your plan's usage limits", "l")
	for _, line := range limitLines(r) {
		t.Add(line)
		t.Note = "As OpenAI reported them on " + r.Limits[0].SeenAt.Local().Format("Jan 2 at 15:04") + ". They count your work elsewhere too, and do not follow list prices."
	}
	return t
}
