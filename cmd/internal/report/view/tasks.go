package view

import (
	"cmp"
	"strconv"
	"strings"

	"jevctl/agent/store/record"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

// taskName is a task's project and the start of its thread's title, as far as they are known.
func taskName(task *report.Task) string {
	const titleWidth = 50
	if task.Project == "" || task.Title == "" {
		return task.Project + shorten(task.Title, titleWidth)
	}
	return task.Project + ": " + shorten(task.Title, titleWidth)
}

func projectTable(r *report.Report) Table {
	t := Table{Title: "Usage by project", Evidence: report.Observed, Align: "lrrrrr", Header: []string{"project", "threads", "tasks", "calls", "time", "cost"}}
	for _, p := range r.Projects {
		t.addPriced(p.Cost, cmp.Or(p.Name, "(not in Codex's history)"),
			humanize.Count(p.Threads), humanize.Count(p.Turns), humanize.Count(p.Calls), humanize.Millis(p.MS), p.Cost.String())
	}
	t.Note = "Calls outside any task, such as for a thread's title, are left out."
	return t
}

// shortID is the end of a task's id: its start is only a time.
func shortID(id string) string { return id[max(0, len(id)-12):] }

func taskTable(tasks []*report.Task) Table {
	t := Table{
		Title: "Tasks", Evidence: report.Observed, Align: "lllrrrll",
		Header: []string{"task", "began", "mode", "calls", "switches", "cost", "result", "project and thread"},
		Note:   "`jevctl report --task ID` lists one task's calls.",
	}
	for _, task := range tasks {
		cost, mode := task.Cost.String(), cmp.Or(string(task.Segment.Mode), humanize.Unknown)
		if task.Group == record.GroupControl {
			mode = string(task.Group)
		}
		if task.Calls == 0 {
			cost = humanize.Unknown // its calls did not pass through the agent
		}
		t.addPriced(task.Cost, shortID(task.ID), task.Started.Local().Format("Jan 02 15:04"), mode,
			humanize.Count(task.Calls), humanize.Count(task.Switches), cost, result(task), cmp.Or(taskName(task), humanize.Unknown))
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
	t.Note = humanize.Plural(o.CorrectionCycles, "correction cycle") + ". Verification is " +
		marked(humanize.Percent(o.VerificationShare.Value), o.VerificationShare.Assumed) + " of the tasks' cost."
	return t
}
