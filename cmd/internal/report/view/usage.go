package view

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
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
	if u.Cost.Priced+u.Cost.NoPrice > 0 {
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
		t.Add(purposeCells(m.Purpose, m.Use, name, string(m.Purpose))...)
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
			t.Add(UseCells(use, tier, humanize.Percent(stats.Ratio(use.Calls, r.Usage.ByPurpose[report.Work].Calls)))...)
		}
	}
	return t
}

func dayTable(r *report.Report) Table {
	t := UseTable("Usage by day", "day")
	for _, day := range r.Usage.Days {
		t.Add(UseCells(day.Use, day.Date)...)
	}
	t.Note = "Requests to Jev count as calls here."
	return t
}

// shortID is the end of a task's id: its start is only a time.
func shortID(id string) string { return id[max(0, len(id)-12):] }

func taskTable(tasks []*report.Task) Table {
	t := Table{
		Title: "Tasks", Evidence: report.Observed, Align: "lllrrrl",
		Header: []string{"task", "began", "mode", "calls", "switches", "cost", "result"},
		Note:   "`jevctl report --task ID` lists one task's calls.",
	}
	for _, task := range tasks {
		cost := task.Cost.String()
		if task.Calls == 0 {
			cost = humanize.Unknown // its calls did not pass through the agent
		}
		t.Add(shortID(task.ID), task.Started.Local().Format("Jan 02 15:04"), cmp.Or(string(task.Segment.Mode), humanize.Unknown),
			humanize.Count(task.Calls), humanize.Count(task.Switches), cost, result(task))
	}
	return t
}

func result(task *report.Task) string {
	switch r := task.Result; {
	case r == nil:
		return humanize.Unknown
	case r.RootTakeover:
		return string(r.Verification) + ", takeover"
	case r.CorrectionCycles > 0:
		return string(r.Verification) + ", corrected"
	default:
		return string(r.Verification)
	}
}

func stepTable(task *report.Task) Table {
	t := Table{
		Title: "Calls of task " + shortID(task.ID), Evidence: report.Observed, Align: "rllrrrl",
		Header: []string{"#", "step", "ran on", "input", "cached", "cost", "why"},
	}
	for i, s := range task.Steps {
		step, pair, why := s.Kind, strings.TrimSuffix(s.Model+":"+s.Effort, ":"), ""
		if s.Purpose == report.Work {
			step, why = cmp.Or(s.Type, s.Kind), cmp.Or(s.FallbackReason, string(s.Source))
		}
		if s.JevChoice != "" && s.Source != record.SourceJev {
			why += " (" + s.JevChoice + ")"
		}
		if s.Switched {
			pair, t.Note = pair+"*", "* switched model or effort"
		}
		if s.Status != record.StatusCompleted {
			why = string(s.Status)
		}
		cells := UseCells(s.Use)
		t.Add(strconv.Itoa(i+1), step, pair, cells[1], cells[2], s.Cost.String(), why)
	}
	return t
}

func outcomeTable(r *report.Report) Table {
	o := r.Outcomes
	t := Table{Title: "How tasks ended", Evidence: o.Evidence, Align: "rl"}
	add := func(n int, what string) {
		if n > 0 {
			t.Add(humanize.Count(n), what)
		}
	}
	add(o.Passed, "passed")
	add(o.Failed, "failed")
	for _, reason := range mostFirst(o.Unverified) {
		add(o.Unverified[reason], "unverified: "+reason.Explain())
	}
	add(o.Open, "no result: still running, or no trusted hook saw the end")
	t.Note = humanize.Plural(o.CorrectionCycles, "correction cycle") + ". Verification is " + humanize.Percent(o.VerificationShare.Value) + " of the tasks' cost."
	return t
}

// mostFirst orders keys by their counts.
func mostFirst[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

func dollars(usd *float64) string {
	if usd == nil {
		return humanize.Unknown
	}
	return cost.Dollars(*usd)
}
