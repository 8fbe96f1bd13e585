package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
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

func segmentTable(r *report.Report) Table {
	t := observed("Version segments", "l"+strings.Repeat("r", len(r.Segments)))
	t.Note = "Tasks differ between segments, so a difference is no proof of an effect."
	for _, s := range r.Segments {
		names := []string{"Mode", "Policy", "Questions", "Jev", "Tasks"}
		column := []string{string(s.Mode), s.Policy, s.Questions, s.Jev, humanize.Count(s.Metrics.Tasks)}
		for _, metric := range tiles(s.Metrics) {
			names, column = append(names, metric.Name), append(column, metric.Value)
		}
		for i, cell := range column {
			if i == len(t.Rows) {
				t.Add(names[i])
			}
			t.Rows[i] = append(t.Rows[i], cmp.Or(cell, humanize.Unknown))
		}
	}
	return t
}

// taskName is a task's project and the start of its thread's title, as far as they are known.
func taskName(task *report.Task) string {
	const titleWidth = 50
	if task.Project == "" || task.Title == "" {
		return task.Project + shorten(task.Title, titleWidth)
	}
	return task.Project + ": " + shorten(task.Title, titleWidth)
}

func projectTable(r *report.Report) Table {
	t := observed("Usage by project", "lrrrrrr", "project", "threads", "tasks", "calls", "time", "cost", "credits")
	for _, p := range r.Projects {
		t.Add(cmp.Or(p.Name, "(not in Codex's history)"),
			humanize.Count(p.Threads), humanize.Count(p.Turns), humanize.Count(p.Calls), humanize.Millis(p.MS), p.Cost.String(), credits(p.Cost))
	}
	t.Note = "Calls outside any task, such as for a thread's title, are left out."
	return t
}

// shortID is the end of a task's id: its start is only a time.
func shortID(id string) string { return id[max(0, len(id)-12):] }

func taskTable(r *report.Report) Table {
	t := observed("Tasks", "lllrrrrll", "task", "began", "mode", "calls", "switches", "cost", "credits", "result", "project and thread")
	t.Note = "`jevctl report --task ID` lists one task's calls."
	for _, task := range r.Tasks {
		paid, mode := task.Cost.String(), cmp.Or(string(task.Segment.Mode), humanize.Unknown)
		if task.Group == record.GroupControl {
			mode = string(task.Group)
		}
		if task.Calls == 0 {
			paid = humanize.Unknown // its calls did not pass through the agent
		}
		t.Add(shortID(task.ID), task.Started.Local().Format("Jan 02 15:04"), mode,
			humanize.Count(task.Calls), humanize.Count(task.Switches), paid, credits(task.Cost), result(task), cmp.Or(taskName(task), humanize.Unknown))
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
	t := observed("Calls of task "+shortID(task.ID), "rllrrrl", "#", "step", "ran on", "input", "cached", "cost", "why")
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
	t := observed("How tasks ended", "rl")
	add := func(n int, what string) {
		if n > 0 {
			t.Add(humanize.Count(n), what)
		}
	}
	add(o.Passed, "passed")
	add(o.Failed, "failed")
	for _, reason := range MostFirst(o.Unverified) {
		add(o.Unverified[reason], "unverified: "+reason.Explain())
	}
	add(o.Open, "no result: still running, or no trusted hook saw the end")
	t.Note = humanize.Plural(o.CorrectionCycles, "correction cycle") + ". Verification is " +
		marked(humanize.Percent(o.VerificationShare.Value), o.VerificationShare.Assumed) + " of the tasks' cost."
	return t
}
