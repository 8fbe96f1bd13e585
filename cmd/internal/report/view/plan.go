package view

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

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

// withCredits adds a column of credits after that of the costs, if any row has credits.
func (t Table) withCredits() Table {
	if !slices.ContainsFunc(t.costs, func(c cost.Cost) bool { return c.Credits > 0 }) {
		return t
	}
	at, rows := slices.Index(t.Header, "cost")+1, t.Rows
	insert := func(row []string, cell string) []string { return slices.Concat(row[:at], []string{cell}, row[at:]) }
	t.Header, t.Align, t.Rows = insert(t.Header, "credits"), t.Align[:at]+"r"+t.Align[at:], nil
	for i, c := range t.costs {
		t.Add(insert(rows[i], credits(c))...)
	}
	return t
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
	t := Table{Title: "Your plan's usage limits", Evidence: report.Observed, Align: "l"}
	for _, line := range limitLines(r) {
		t.Add(line)
		t.Note = "As OpenAI reported them on " + r.Limits[0].SeenAt.Local().Format("Jan 2 at 15:04") + ". They count your work elsewhere too, and do not follow list prices."
	}
	return t
}
