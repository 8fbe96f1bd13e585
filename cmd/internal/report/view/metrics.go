package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

// tile is one of the eight metrics.
type tile struct {
	Name     string          `json:"name"`
	Value    string          `json:"value"`
	Basis    string          `json:"basis"`
	Evidence report.Evidence `json:"evidence"`
}

func tiles(m report.Metrics) []tile {
	rate := func(name string, f report.Figure, none string) tile {
		basis := humanize.Count(int(f.Part)) + " of " + humanize.Count(int(f.Whole))
		if f.Whole == 0 {
			basis = none
		}
		return tile{name, humanize.Percent(f.Value), basis, f.Evidence}
	}
	mean := func(name string, f report.Figure, word func(float64) string) tile {
		t := tile{name, humanize.Unknown, "", f.Evidence}
		if f.Value != nil {
			t.Value = marked(word(*f.Value), f.Assumed)
		}
		if f.Unknown > 0 {
			t.Basis = humanize.Count(f.Unknown) + " unknown"
			if f.Value != nil {
				t.Value += "+"
			}
		}
		return t
	}
	completion := rate("Completed", m.Completion, "none verified")
	if n := m.Completion.Unknown; n > 0 {
		completion.Basis += ", " + humanize.Count(n) + " unverified"
	}
	return []tile{
		completion,
		rate("First pass", m.FirstPass, ""),
		rate("Critical failure", m.CriticalFailure, ""),
		rate("Root takeover", m.Takeover, ""),
		mean("Cost per task", m.CostPerTask, cost.Dollars),
		mean("Frontier tokens/task", m.FrontierTokens, humanize.Tokens),
		{"Jev's share of cost", marked(humanize.Percent(m.JevShare.Value), m.JevShare.Assumed), "", m.JevShare.Evidence},
		mean("Switches per task", m.Switches, func(n float64) string { return fmt.Sprintf("%.1f", n) }),
	}
}

// headline says what the report covers.
func headline(r *report.Report) string {
	days := r.First.Local().Format(time.DateOnly)
	if last := r.Last.Local().Format(time.DateOnly); last != days {
		days += " to " + last
	}
	calls := r.Usage.Total.Calls - r.Usage.ByPurpose[report.Jev].Calls
	return fmt.Sprintf("%s: %s, %s, cost %s", days, humanize.Plural(r.Metrics.Tasks, "task"), humanize.Plural(calls, "call"), dollarsAndCredits(r.Usage.Total.Cost))
}

// Unknowns says what a cost leaves out, or nothing.
func Unknowns(c cost.Cost) string { return strings.Join(unknowns(c), ", ") }

func unknowns(c cost.Cost) []string {
	return append(counted(c.NoUsage, "request", " without usage"), counted(c.NoPrice, "request", " without a price")...)
}

// counted words a count as a list of one phrase, or of none if it is zero.
func counted(n int, noun, rest string) []string {
	if n == 0 {
		return nil
	}
	return []string{humanize.Plural(n, noun) + rest}
}

// caveats lists what the figures leave out, hide or blend, gravest first and each in a few words.
func caveats(r *report.Report) []string {
	list := slices.Concat(
		counted(r.Approvals.Agreement.OnlyJevAllows, "action", " that Jev would allow and Guardian denied"),
		unknowns(r.Usage.Total.Cost),
		counted(r.Routing.Dropped.Calls, "call", " lost earlier reasoning"),
		counted(r.Metrics.Completion.Unknown, "task", " unverified"),
		counted(r.Usage.OtherServiceTier, "call", " priced as standard but sent on another service tier"),
		counted(r.Skipped.Damaged, "damaged line", ""),
		counted(r.Skipped.Newer, "line", " from a newer jevctl"),
		counted(r.Repeated, "repeated record", ""),
	)
	scored := slices.DeleteFunc(slices.Clone(r.Segments), func(s report.Segment) bool { return s.Policy == "" })
	if len(scored) > 1 {
		list = append(list, humanize.Count(len(scored))+" versions of the router or Jev mixed")
	}
	return list
}

// assumedPrices explains the mark, or says nothing if no amount has it.
func assumedPrices(r *report.Report) string {
	assumed := r.Usage.Total.Cost.Assumed
	var models, assumptions []string
	for _, m := range r.Usage.Models {
		models = append(models, m.Model)
	}
	for _, e := range []*report.Estimate{r.Routing.Estimate, r.Routing.Shadow} {
		if e != nil {
			assumed, models = assumed+e.Assumed, append(models, e.Baselines...)
		}
	}
	for _, model := range slices.Compact(slices.Sorted(slices.Values(models))) {
		if from := r.Prices.AssumedFrom(model); from != "" {
			assumptions = append(assumptions, model+" as "+from)
		}
	}
	if assumed == 0 {
		return ""
	}
	return strings.TrimSuffix(" "+cost.AssumedMark+" rests on an assumed price: "+strings.Join(assumptions, ", "), ": ") + "."
}

func segmentTable(r *report.Report) Table {
	t := Table{
		Title: "Version segments", Evidence: report.Observed, Align: "l" + strings.Repeat("r", len(r.Segments)),
		Note: "Tasks differ between segments, so a difference is no proof of an effect.",
	}
	if len(r.Segments) == 0 {
		return t
	}
	for _, name := range []string{"Mode", "Policy", "Questions", "Jev", "Tasks"} {
		t.Add(name)
	}
	for _, metric := range tiles(r.Metrics) {
		t.Add(metric.Name)
	}
	for _, s := range r.Segments {
		column := []string{string(s.Mode), s.Policy, s.Questions, s.Jev, humanize.Count(s.Metrics.Tasks)}
		for _, metric := range tiles(s.Metrics) {
			column = append(column, metric.Value)
		}
		for i, cell := range column {
			t.Rows[i] = append(t.Rows[i], cmp.Or(cell, humanize.Unknown))
		}
	}
	return t
}
