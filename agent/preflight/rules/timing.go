package rules

import (
	"os"
	"slices"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/match"
)

// Codex hands control back to the coding agent while a command is still running, after as little as
// a quarter of a second. So a later part may meet another workspace than the one that we checked.

// How many plain programs may run, and how much they may read, before that takes long enough to matter.
const (
	maxQuickPrograms = 8
	maxQuickBytes    = 1 << 20
)

// A progress is what the earlier parts of a command have done.
type progress struct {
	programs int
	bytes    int64
	// slow means that they may have taken long.
	slow, staged, committed bool
}

// checkTiming objects to a call that would do harm if the workspace changed under it, and then notes the call.
// from is the folder before any "git -C".
func (e *escalation) checkTiming(call shell.Call, from string) {
	usesGit := call.Program == "git" || call.Program == "gh"
	quick := match.Listed("cd set echo printf pwd true test ls stat readlink realpath basename dirname cat head tail wc nl sed", call.Program) ||
		slices.Contains([]string{"git status", "git rev-parse", "git branch", "git switch", "git checkout"}, call.Command)
	replaceable := false
	for _, arg := range call.Args {
		for _, spelled := range e.expand(arg) {
			switch path := absolute(e.cwd, spelled); arg.Role {
			case shell.Pathspec: // git follows no link in it
			case shell.Folder:
				if e.earlier.programs > 0 && e.agentWrites(absolute(from, spelled)) {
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
	case usesGit && e.earlier.programs > 0 && e.cwd != e.project:
		e.find(Steerable, "%q could become a nested repository while an earlier part of the command runs", e.cwd)
	case usesGit && e.earlier.staged && !staysOut:
		e.find(Steerable, "%s would run inside a nested repository, if one were made in time to be staged", call.Command)
	case e.earlier.slow && (replaceable || stages):
		e.find(Steerable, "the files of %s could be replaced while an earlier part of the command runs", call.Command)
	case replaceable && len(e.denied) > 0: // even cat opens a file late, if the reader of its pipe is slow
		e.find(Steerable, "a file could become a link to a read-denied path while %s runs", call.Command)
	}
	if !match.Listed("cd set echo printf pwd true", call.Program) {
		e.earlier.programs++
	}
	e.earlier.slow = e.earlier.slow || !quick || e.earlier.programs > maxQuickPrograms
	e.earlier.staged = e.earlier.staged || stages
	e.earlier.committed = e.earlier.committed || e.earlier.staged && call.Effect&shell.Commits != 0
}
