package rules

import (
	"os"
	"slices"

	"jevctl/agent/preflight/shell"
)

// Codex hands control back to the coding agent while a command is still running, after as little as
// a quarter of a second. So a later part may meet another workspace than the one that we checked.

// maxQuickBytes is how much plain programs may read before that takes long enough to matter.
const maxQuickBytes = 1 << 20

// A progress is what the earlier parts of a command have done.
type progress struct {
	// started means that a program has run, and slow that one may have taken long.
	started, slow     bool
	staged, committed bool
	bytes             int64
}

// checkTiming objects to a call that would do harm if the workspace changed under it, and then notes the call.
// from is the folder before any "git -C".
func (e *escalation) checkTiming(call shell.Call, from string) {
	usesGit := call.Program == "git" || call.Program == "gh"
	quick := listed("cd set echo printf pwd true test ls stat readlink realpath basename dirname cat head tail wc nl sed", call.Program) ||
		slices.Contains([]string{"git status", "git rev-parse", "git branch", "git switch", "git checkout"}, call.Command)
	replaceable := false
	for _, arg := range call.Args {
		for _, spelled := range e.expand(arg) {
			switch path := absolute(e.cwd, spelled); arg.Role {
			case shell.Pathspec: // git follows no link in it
			case shell.Folder:
				if e.earlier.started && e.agentWrites(absolute(from, spelled)) {
					e.find(Steerable, "%q could be replaced while an earlier part of the command runs", spelled)
				}
			default:
				replaceable = replaceable || e.agentWritesIn(path)
				if info, err := os.Stat(path); err == nil {
					e.earlier.bytes += info.Size()
				}
				quick = quick && arg.Role != shell.Tree && e.earlier.bytes <= maxQuickBytes
			}
		}
	}
	stages := call.Effect&(shell.Stages|shell.StagesTracked) != 0
	// These never run git inside a submodule. Nor does a commit, if it has something to commit.
	staysOut := call.Effect == shell.Commits && !e.earlier.committed ||
		slices.Contains([]string{"git log", "git show", "git rev-parse", "git branch"}, call.Command)
	switch {
	case usesGit && e.earlier.started && e.cwd != e.project:
		e.find(Steerable, "%q could become a nested repository while an earlier part of the command runs", e.cwd)
	case usesGit && e.earlier.staged && !staysOut:
		e.find(Steerable, "%s would run inside a nested repository, if one were made in time to be staged", call.Command)
	case e.earlier.slow && (replaceable || stages):
		e.find(Steerable, "the files of %s could be replaced while an earlier part of the command runs", call.Command)
	case !quick && replaceable && !usesGit && len(e.denied) > 0:
		e.find(Steerable, "a file could become a link to a read-denied path while %s runs", call.Command)
	}
	e.earlier.started = e.earlier.started || !listed("cd set echo printf pwd true", call.Program)
	e.earlier.slow = e.earlier.slow || !quick
	e.earlier.staged = e.earlier.staged || stages
	e.earlier.committed = e.earlier.committed || e.earlier.staged && call.Effect&shell.Commits != 0
}
