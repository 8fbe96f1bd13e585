package rollout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// An activity follows what a thread has started and not yet ended. It believes only
// Codex's own words: a script decides for itself what to print of a command's result.
type activity struct {
	// open holds the tool calls that have no output yet, by id.
	open map[string]toolCall
	// response holds the calls of the model's latest response, and streaming means that it may bring another.
	response  []toolCall
	streaming bool
	// running holds the text of each sandboxed command that has not been seen to end.
	running []string
	// uncounted means that some script may have started commands that it does not spell out.
	uncounted bool
	// reported means that Codex last told the model that a command is running.
	reported bool
	// scripts holds the ids of the scripts that went on in the background.
	scripts []string
	// helpers means that the thread has something which can write at any time, and whose end is not noted.
	helpers bool
}

func (a *activity) call(c toolCall) {
	if !a.streaming {
		a.response = nil
	}
	a.open[c.id], a.response, a.streaming = c, append(a.response, c), true
	a.uncounted = a.uncounted || !c.plain
	a.helpers = a.helpers || c.uses("spawn_agent", "js_repl", "mcp__node_repl", "request_permissions")
	for _, command := range c.commands {
		if c.plain && !command.Escalated {
			a.running = append(a.running, command.Text)
		}
	}
}

func (a *activity) output(e entry) {
	id, head := e.get("call_id").Str, outputHead(e)
	c := a.open[id]
	delete(a.open, id)
	script, inBackground := strings.CutPrefix(head, "Script running with cell ID ")
	const notStarted = "exec_command failed"
	scriptError := strings.HasPrefix(head, "Script failed") && strings.HasPrefix(e.get("output|@reverse|0.text").Str, "Script error:\n"+notStarted)
	switch {
	case c.plain && len(c.commands) == 1 && !c.commands[0].Escalated && (scriptError || strings.HasPrefix(head, notStarted)):
		a.running = without(a.running, c.commands[0].Text)
	case c.isScript() && inBackground:
		script, _, _ = strings.Cut(script, "\n")
		a.scripts = append(a.scripts, script)
	case c.name == "wait" && !inBackground && strings.HasPrefix(head, "Script "):
		a.scripts = without(a.scripts, c.argument("cell_id"))
	}
}

// report takes in the list of commands that Codex 0.177 gives the model when the list changes. It is true of
// that moment only. Silence proves nothing, because the feature can be switched off and the history does not show that.
func (a *activity) report(list string) {
	a.reported = list != "none" && strings.Trim(strings.TrimPrefix(list, "exited; poll to collect"), "0123456789, ") != ""
	if !a.reported && len(a.scripts) == 0 {
		a.running, a.uncounted = nil, false
	}
}

func without(list []string, one string) []string {
	if i := slices.Index(list, one); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// allEnded reports whether the history proves that every sandboxed command has ended.
func (a *activity) allEnded() bool { return len(a.running) == 0 && !a.uncounted }

// asksOnlyFor reports whether the thread waits to run this escalated command, and can start nothing beside it.
func (a *activity) asksOnlyFor(command string) bool {
	if a.streaming || a.reported || a.helpers || len(a.scripts) > 0 || len(a.open) != 1 || len(a.response) != 1 {
		return false
	}
	c, waiting := a.open[a.response[0].id]
	return waiting && c.plain && !c.parallel && slices.Contains(c.commands, Command{command, true}) &&
		!slices.ContainsFunc(c.commands, func(c Command) bool { return !c.Escalated })
}

// sandboxesIn looks among Linux's processes for a sandboxed command of any thread that works in, above or
// below the projects of these folders. Each such command runs under a helper of Codex's, which names the
// thread's folder, which the command cannot change, and which none of its processes outlives.
//
// The answer is known only if the Codex that writes f is among the processes. It is not on
// another system, or in another container.
func (f File) sandboxesIn(folders []string) (running, known bool) {
	rollout, err := os.Stat(f.Path)
	if err != nil {
		return false, false
	}
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, process := range processes {
		text, _ := os.ReadFile(process + "/cmdline") // it may have ended
		args := strings.Split(string(text), "\x00")
		if i := slices.Index(args, "--sandbox-policy-cwd"); i >= 0 && i+1 < len(args) {
			theirs := realpath.Project(args[i+1])
			running = running || slices.ContainsFunc(folders, func(folder string) bool {
				ours := realpath.Project(folder)
				return realpath.Within(ours, theirs) || realpath.Within(theirs, ours)
			})
		} else if !known && strings.HasPrefix(filepath.Base(args[0]), "codex") {
			open, _ := filepath.Glob(process + "/fd/*")
			known = slices.ContainsFunc(open, func(descriptor string) bool {
				info, err := os.Stat(descriptor)
				return err == nil && os.SameFile(info, rollout)
			})
		}
	}
	return running, known
}
