package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/realpath"
)

// An escalation is the inspection of a command that is to run outside the sandbox.
//
// No class writes anything but git's index, objects and refs. So an earlier part of a command
// cannot change a program, a setting or a path that a later part was checked against.
type escalation struct {
	*inspection
	env environment
	// project is the top of the workspace's repository, or the workspace if it has none.
	project string
	// writable, private and denied are resolved, and the last two folded. denied may hold patterns.
	writable, private, denied []string
	repo                      *repository
	earlier                   progress
	walked                    int
	// tempWritable means that the sandbox can write the temporary folders.
	tempWritable, ghChecked bool
}

func (in *inspection) escalated(action review.Action, thread Thread) {
	reading := shell.Read(action.Command)
	if !action.OnlyLeavesSandbox() {
		reading.Classes, reading.Why = nil, "the action asks for more permissions"
	}
	if in.Classes = reading.Classes; in.Classes == nil {
		// A protected path keeps a review from Jev even when the user has it score all escalations.
		in.sandboxed(action)
		in.Findings = slices.DeleteFunc(in.Findings, func(f Finding) bool { return f.Kind != Protected })
		in.find(NoClass, "%s", reading.Why)
		return
	}
	env, err := readSnapshot(in.places.Snapshots, thread.ID)
	switch {
	case action.TTY:
		in.find(Steerable, "in a terminal, the coding agent could type commands into a pager")
	case !reading.Login || !filepath.IsAbs(reading.Shell):
		in.find(Steerable, "the command does not use the thread's login shell, so its PATH is unknown")
	case strings.TrimRight(action.Cwd, "/") != strings.TrimRight(thread.Workspace, "/"):
		in.find(Steerable, "Codex restores the thread's PATH only for a command that starts in the thread's own folder")
	case err != nil:
		in.find(Steerable, "the thread's PATH is unknown: %v", err)
	default:
		e := &escalation{inspection: in, env: env, project: realpath.Project(in.workspace), private: in.places.private(in.workspace)}
		e.learnSandbox(thread)
		e.check(reading)
	}
}

func (e *escalation) check(script shell.Script) {
	e.checkShell(script.Shell)
	e.enter(".")
	for _, call := range script.Calls {
		e.checkProgram(call.Program)
		if len(e.Findings) > 0 {
			return // we are about to run the thread's git
		}
		before := e.cwd
		for _, arg := range call.Args {
			if arg.Role == shell.Folder {
				e.enter(e.expand(arg)[0])
			}
		}
		if call.Program == "git" || call.Program == "gh" {
			e.checkRepositoryCall(call)
		} else {
			e.checkReads(call)
		}
		e.checkTiming(call, before)
		if call.Effect != shell.ChangesFolder {
			e.cwd = before
		}
	}
	e.note("The command runs outside the sandbox. Each program in it is installed where the sandbox cannot write, with options whose effect is known.")
	for _, class := range e.Classes {
		e.note("Part of the command is in the class %s: %s.", class, class.Holds())
	}
	e.note("It names no protected or read-denied path, and no search reaches a file that is known to hold secrets.")
}

// enter moves to a folder of the project. It must be sure to succeed, since after a failed cd the rest would run elsewhere.
func (e *escalation) enter(spelled string) {
	folder, ok := e.readable(spelled)
	if !ok {
		return
	}
	if !realpath.Within(folder, e.project) {
		e.find(Outside, "%q is outside the workspace's repository", folder)
	} else if _, err := os.Stat(absolute(e.cwd, spelled) + "/."); err != nil {
		e.find(Unreadable, "%q is not a folder that can be entered", folder)
	}
	e.cwd = folder
}

// learnSandbox notes what the thread's sandbox can write and cannot read.
func (e *escalation) learnSandbox(thread Thread) {
	roots := []string{e.workspace}
	for _, root := range thread.Writable {
		roots = append(roots, absolute(e.workspace, root))
	}
	if e.tempWritable = !thread.TempReadOnly; e.tempWritable {
		roots = append(roots, "/tmp", e.env.variables["TMPDIR"])
	}
	for _, root := range roots {
		if root, ok := realpath.Resolve(root); ok {
			e.writable = append(e.writable, root)
		}
	}
	e.places.Home = e.env.variables["HOME"]
	e.private = append(e.private, e.places.private(e.workspace)...)
	for _, entry := range thread.ReadDenied {
		if rest, ok := strings.CutPrefix(entry+"/", "~/"); ok {
			entry = filepath.Join(e.places.Home, rest)
		}
		e.denied = append(e.denied, resolveAll([]string{absolute(e.workspace, entry)})...)
	}
}

// agentWrites reports whether the sandbox can write a path, or any folder or link on the way to it.
// Codex keeps the .git at the top of each writable folder read-only.
func (e *escalation) agentWrites(path string) bool {
	return !filepath.IsAbs(path) || passesThrough(path, func(step string) bool {
		return slices.ContainsFunc(e.writable, func(root string) bool {
			if fold(step) == fold(root) {
				return !isFolder(root) // the sandbox cannot replace the folder itself
			}
			return realpath.Within(fold(step), fold(root)) && !realpath.Within(step, filepath.Join(root, ".git"))
		}) || realpath.Within(step, "/proc")
	})
}

// agentWritesIn is agentWrites for a folder and all that it holds.
func (e *escalation) agentWritesIn(folder string) bool {
	resolved, _ := realpath.Resolve(folder)
	return e.agentWrites(folder) || slices.ContainsFunc(e.writable, func(root string) bool { return realpath.Within(fold(root), fold(resolved)) })
}
