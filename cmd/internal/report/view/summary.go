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
	lines := slices.Concat(verdictLines(r), []string{headline(r)}, metricLines(r.Metrics), usageLines(r), labelled("  ", speedLines(r.Usage)),
		labelled("Limits     ", limitLines(r)), labelled("Routing    ", routingLines(r)), labelled("Approvals  ", approvalLines(r.Approvals)), wrap(foot, width))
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
	return labelled("  ", t.grid())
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
	t.Align = "lrrrrrrrr"
	if r.Usage.Total.Cost.Credits > 0 { // they take the place of the output
		t = t.without("output")
	}
	return t.grid()
}

// labelled puts a label before the first line, and as much space before the others.
func labelled(label string, lines []string) []string {
	for i := range lines {
		lines[i], label = label+lines[i], strings.Repeat(" ", len(label))
	}
	return lines
}

func routingLines(r *report.Report) []string {
	routing := r.Routing
	lines := []string{fmt.Sprintf("Jev routed %s of calls", share(routing.Sources[record.SourceJev], stats.Total(routing.Sources))) + topObstacle(routing.Reasons)}
	if on, off := routing.Switched, routing.Unswitched; on.Calls > 0 && off.Calls > 0 {
		lines = append(lines, fmt.Sprintf("switched: %s cached, %s a call; not switched: %s, %s",
			humanize.Percent(on.CacheHit()), costEach(on.Cost, float64(on.Cost.Priced)),
			humanize.Percent(off.CacheHit()), costEach(off.Cost, float64(off.Cost.Priced))))
	}
	return lines
}

func topObstacle[K ~string](counts map[K]int) string {
	for _, reason := range MostFirst(counts) {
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
		facts = append(facts, fmt.Sprintf("Guardian agreed on %s of %s", share(agreed, compared), humanize.Count(compared)))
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
