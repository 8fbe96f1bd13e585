// Package installer plans what jevctl changes on a user's machine, and its undoing.
//
// Its functions add steps to a [plan.Plan] and change nothing themselves, so a
// dry run is the very plan that --apply carries out. Codex is pointed at the
// proxy last, once the agent has proved healthy, and away from it first. In
// Codex's files only our own entries are ever touched, and a rollback gives back
// the earlier bytes while keeping every edit made since.
package installer

import (
	"os"
	"os/exec"
	"path/filepath"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
)

// Codex returns the user's Codex for a command in their shell: the one on their
// PATH, else the one recorded at install.
func Codex(h home.Home) cli.Codex {
	m, _ := h.ReadManifest() // without one there is only the PATH
	m.Codex = findCodex(m.Codex)
	return h.CLI(m)
}

func findCodex(recorded home.Codex) home.Codex {
	if program, err := exec.LookPath("codex"); err == nil && filepath.IsAbs(program) {
		return home.Codex{Program: program, Path: os.Getenv("PATH")}
	}
	if !exists(recorded.Program) {
		return home.Codex{}
	}
	return recorded
}

// Installed reports whether jevctl has been installed and not rolled back.
func Installed(h home.Home) bool { return exists(receiptPath(h)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
