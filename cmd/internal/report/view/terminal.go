package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"jevctl/agent/cost"
	"jevctl/agent/preflight"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

// Summary is the report on one screen of 80 by 24.
func Summary(r *report.Report) string {
	foot := "Observed unless marked. " + strings.Replace(r.Prices.String(), "subscription ", "", 1) + "."
	if assumedPrices(r) != "" {
		foot += " " + cost.AssumedMark + " is assumed."
	}
	lines := slices.Concat(verdictLines(r), []string{headline(r)}, metricLines(r.Metrics), usageLines(r), indent(speedLines(r.Usage)),
		labelled("Limits", limitLines(r)), labelled("Routing", routingLines(r)), labelled("Approvals", approvalLines(r.Approvals)), wrap(foot, width))
	if list := caveats(r); len(list) > 0 {
		note := "Note: " + strings.Join(list, ", ") + "."
		if len(note) > width {
			note = "Note: " + list[0] + "; see --details."
		}
		lines = append(lines, note)
	}
	// A full screen does without the lines that only add detail.
	for _, detail := range []string{"switched: ", "wait p50 ", "estimated: "} {
		if len(lines) >= height {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), detail) })
		}
	}
	for i, line := range lines {
		lines[i] = shorten(printable(line), width)
	}
	return strings.Join(lines, "\n")
}

func verdictLines(r *report.Report) []string {
	v := verdictOf(r.Routing)
	return append(wrap(v.Answer, width), wrap(v.Basis, width)...)
}

func metricLines(m report.Metrics) []string {
	t, all := Table{Align: "lrllr"}, tiles(m)
	for i, left := range all[:4] {
		basis, _, _ := strings.Cut(left.Basis, ", ") // the caveats have the rest
		t.Add(left.Name, left.Value, basis, all[4+i].Name, all[4+i].Value)
	}
	return indent(t.grid())
}

func indent(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}

// usageLines gives the models that did the work, then the other purposes.
func usageLines(r *report.Report) []string {
	const rows = 3
	t := UseTable("", "Usage", "share")
	work := slices.DeleteFunc(slices.Clone(r.Usage.Models), func(m report.ModelUse) bool { return m.Purpose != report.Work })
	for len(work) > rows {
		work[rows-1].Model = "other models"
		work[rows-1].Add(work[rows].Use)
		work = slices.Delete(work, rows, rows+1)
	}
	for _, m := range work {
		t.addUse(report.Work, m.Use, "  "+cmp.Or(m.Model, "unknown"), shareOfWork(r, m.Use))
	}
	names := []string{"Guardian", "verification", "compaction etc.", "Jev"}
	for i, purpose := range []report.Purpose{report.Guardian, report.Verification, report.Other, report.Jev} {
		if use, ok := r.Usage.ByPurpose[purpose]; ok {
			t.addUse(purpose, use, "  "+names[i], "")
		}
	}
	t.Align = "lrrrrrrr"
	if r.Usage.Total.Cost.Credits > 0 { // they take the place of the output
		at := slices.Index(t.Header, "output")
		t.Header, t.Align = slices.Delete(t.Header, at, at+1), t.Align[:len(t.Align)-1]
		for i, row := range t.Rows {
			t.Rows[i] = slices.Delete(row, at, at+1)
		}
	}
	return t.grid()
}

func labelled(label string, lines []string) []string {
	for i := range lines {
		lines[i], label = fmt.Sprintf("%-11s%s", label, lines[i]), ""
	}
	return lines
}

func routingLines(r *report.Report) []string {
	routing := r.Routing
	lines := []string{fmt.Sprintf("Jev routed %s of calls", humanize.Percent(stats.Ratio(routing.Sources[record.SourceJev], total(routing.Sources)))) + topObstacle(routing.Reasons)}
	if on, off := routing.Switched, routing.Unswitched; on.Calls > 0 && off.Calls > 0 {
		lines = append(lines, fmt.Sprintf("switched: %s cached, %s a call; not switched: %s, %s",
			humanize.Percent(on.CacheHit()), costEach(on.Cost, float64(on.Cost.Priced)),
			humanize.Percent(off.CacheHit()), costEach(off.Cost, float64(off.Cost.Priced))))
	}
	return lines
}

func topObstacle[K ~string](counts map[K]int) string {
	for _, reason := range mostFirst(counts) {
		if reason != router.ReasonControl { // that one is meant
			return fmt.Sprintf("; top obstacle: %s (%s)", reason, humanize.Count(counts[reason]))
		}
	}
	return ""
}

func approvalLines(a report.Approvals) []string {
	if a.Reviews == 0 {
		return []string{"no reviews"}
	}
	held := map[preflight.Reason]int{}
	for _, step := range a.Funnel {
		maps.Copy(held, step.Held)
	}
	lines := []string{fmt.Sprintf("%s of %s skipped Guardian", humanize.Count(a.FastAllows+a.FastDenies), humanize.Count(a.Reviews)) + topObstacle(held)}
	var facts []string
	if q := a.TotalMS; q != nil {
		facts = append(facts, fmt.Sprintf("wait p50 %s, p95 %s, p99 %s", humanize.Millis(q.P50), humanize.Millis(q.P95), humanize.Millis(q.P99)))
	}
	if agreed, compared := a.Agreement.Agreed(); compared > 0 {
		facts = append(facts, fmt.Sprintf("Guardian agreed on %s of %s", humanize.Percent(stats.Ratio(agreed, compared)), humanize.Count(compared)))
	}
	if len(facts) > 0 {
		lines = append(lines, strings.Join(facts, "; "))
	}
	if a.SparedMS != nil {
		lines = append(lines, "estimated: with the preflight, approvals took "+sparedTime(*a.SparedMS)+" in all")
	} else if p := a.Payoff; p != nil {
		lines = append(lines, fmt.Sprintf("estimated: Jev first would be %s: it adds %s and spares %s",
			payoffVerdict(p), humanize.Millis(p.Tj), humanize.Millis(p.Spared())))
	}
	return lines
}

// Divisions lists what [By] can divide a report by.
func Divisions() []string { return []string{"day", "model", "project", "segment", "task"} }

// By is the report divided by one of the [Divisions].
func By(r *report.Report, division string) string {
	switch division {
	case "day":
		return page(r, dayTable(r))
	case "model":
		return page(r, ModelTable(r.Usage.Models))
	case "project":
		return page(r, projectTable(r))
	case "segment":
		return page(r, segmentTable(r))
	}
	return page(r, taskTable(r.Tasks))
}

// Details is the metrics and every diagnostic.
func Details(r *report.Report) string {
	metrics := Table{Title: "Metrics", Evidence: report.Observed, Align: "lrl"}
	for _, t := range tiles(r.Metrics) {
		metrics.Add(t.Name, t.Value, t.Basis)
	}
	active, shadow := estimateTables(r)
	return strings.Join(verdictLines(r), "\n") + "\n" + page(r, metrics, controlTable(r), active, shadow, limitTable(r), outcomeTable(r),
		ModelTable(r.Usage.Models), tierTable(r), switchTable(r), droppedTable(r), reasonTable(r), choiceTable(r), latencyTable(r),
		funnelTable(r), classTable(r), agreementTable(r), payoffTable(r))
}

// Task is a report of one task, call by call.
func Task(r *report.Report) string {
	task := r.Tasks[0]
	return strings.TrimPrefix(printable(taskName(task))+"\n", "\n") + printable(task.Line()) + "\n" + page(r, stepTable(task), ModelTable(r.Usage.Models), funnelTable(r))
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
