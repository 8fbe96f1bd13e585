package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

func divisions() map[string]func(*report.Report) Table {
	return map[string]func(*report.Report) Table{"day": dayTable, "model": modelTable, "project": projectTable, "segment": segmentTable, "task": taskTable}
}

// Divisions lists what [By] can divide a report by.
func Divisions() []string { return slices.Sorted(maps.Keys(divisions())) }

// By is the report divided by one of the [Divisions].
func By(r *report.Report, division string) string { return page(r, divisions()[division](r)) }

// Details is the metrics and every diagnostic.
func Details(r *report.Report) string {
	metrics := observed("Metrics", "lrl")
	for _, t := range tiles(r.Metrics) {
		metrics.Add(t.Name, t.Value, t.Basis)
	}
	return strings.Join(verdictLines(r), "\n") + "\n" + page(r, metrics, controlTable(r), activeTable(r), shadowTable(r), limitTable(r), outcomeTable(r),
		modelTable(r), tierTable(r), switchTable(r), droppedTable(r), reasonTable(r), choiceTable(r), latencyTable(r),
		funnelTable(r), classTable(r), agreementTable(r), payoffTable(r))
}

// Task is a report of one task, call by call.
func Task(r *report.Report) string {
	task := r.Tasks[0]
	return strings.TrimPrefix(printable(taskName(task))+"\n", "\n") + printable(task.Line()) + "\n" + page(r, stepTable(task), modelTable(r), funnelTable(r))
}

func page(r *report.Report, tables ...Table) string {
	parts := []string{headline(r)}
	for _, t := range tables {
		if len(t.Rows) > 0 || len(tables) == 1 {
			parts = append(parts, t.String())
		}
	}
	return strings.Join(append(parts, Wrap(footnote(r))), "\n\n")
}

func footnote(r *report.Report) string {
	text := "Costs are " + r.Prices.String() + "." + assumedPrices(r)
	if r.Usage.Total.Cost.Unknown() > 0 {
		text += " A + marks a sum that leaves out unknown costs."
	}
	if lines := speedLines(r.Usage); len(lines) > 0 {
		text += " " + strings.Join(lines, ". ") + "."
	}
	if list := caveats(r); len(list) > 0 {
		text += " Note: " + strings.Join(list, ", ") + "."
	}
	return text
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
		if from := r.Prices.Price(model).AssumedFrom; from != "" {
			assumptions = append(assumptions, model+" as "+from)
		}
	}
	if assumed == 0 {
		return ""
	}
	return strings.TrimSuffix(" "+cost.AssumedMark+" rests on an assumed price: "+strings.Join(assumptions, ", "), ": ") + "."
}
