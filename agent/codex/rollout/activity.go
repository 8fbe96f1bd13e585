package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An activity follows what a thread has started and not yet ended. It believes only
// Codex's own words: a script decides for itself what to print of a command's result.
type activity struct {
	// open holds the tool calls that have no output yet, by id.
	open map[string]toolCall
	// streaming means that the model's response may still bring another call.
	streaming bool
	// running holds the text of each sandboxed command that has not been seen to end.
	running []string
	// uncounted means that some script may have started commands that it does not spell out.
	uncounted bool
	// report is the latest list of running commands that Codex gave the model.
	report string
	// scripts holds the ids of the scripts that went on in the background.
	scripts []string
	// helpers means that the thread has something which can write at any time, and whose end is not noted.
	helpers bool
}

func (a *activity) call(c toolCall) {
	a.open[c.id], a.streaming = c, true
	a.uncounted = a.uncounted || !c.plain
	a.helpers = a.helpers || c.uses("spawn_agent", "js_repl", "mcp__node_repl", "request_permissions")
	for _, command := range c.commands {
		if c.plain && !command.Escalated {
			a.running = append(a.running, command.Text)
		}
	}
}

// uses reports whether the call is of a tool whose name starts with one of these, or its script names one.
func (c toolCall) uses(tools ...string) bool {
	return slices.ContainsFunc(tools, func(tool string) bool {
		return strings.HasPrefix(c.name, tool) || c.isScript() && strings.Contains(c.input, "tools."+tool)
	})
}

func (a *activity) output(item gjson.Result) {
	id, head := item.Get("call_id").Str, outputHead(item)
	c := a.open[id]
	delete(a.open, id)
	script, inBackground := strings.CutPrefix(head, "Script running with cell ID ")
	const notStarted = "exec_command failed"
	scriptError := strings.HasPrefix(head, "Script failed") && strings.HasPrefix(item.Get("output|@reverse|0.text").Str, "Script error:\n"+notStarted)
	switch {
	case c.plain && len(c.commands) == 1 && (scriptError || strings.HasPrefix(head, notStarted)):
		a.running = without(a.running, c.commands[0].Text)
	case c.isScript() && inBackground:
		script, _, _ = strings.Cut(script, "\n")
		a.scripts = append(a.scripts, script)
	case c.name == "wait" && !inBackground && strings.HasPrefix(head, "Script "):
		a.scripts = without(a.scripts, gjson.Get(c.input, "cell_id").String())
	}
}

func without(list []string, one string) []string {
	if i := slices.Index(list, one); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// onlyRuns reports whether the thread is doing nothing but wait to run this escalated command.
// A Codex that reports running commands says nothing until there is a first one.
func (a *activity) onlyRuns(command string, codexReports bool) bool {
	idle := len(a.running) == 0 && (codexReports || !a.uncounted)
	if codexReports && a.report != "" {
		idle = a.report == "none" || strings.Trim(strings.TrimPrefix(a.report, "exited; poll to collect"), "0123456789, ") == ""
	}
	if !idle || a.streaming || a.helpers || len(a.scripts) > 0 || len(a.open) != 1 {
		return false
	}
	c := slices.Collect(maps.Values(a.open))[0]
	return c.plain && slices.Contains(c.commands, Command{command, true}) &&
		!slices.ContainsFunc(c.commands, func(c Command) bool { return !c.Escalated })
}
