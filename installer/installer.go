// Package installer plans what jevctl changes on a user's machine, and its undoing.
//
// Its functions add steps to a [plan.Plan] and change nothing themselves, so a
// dry run is the very plan that --apply carries out. Codex is pointed at the
// proxy last, once the agent has proved healthy, and away from it first. In
// Codex's files only our own entries are ever touched, and a rollback gives back
// the earlier bytes while keeping every edit made since.
package installer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/plan"
)

// recordCodex returns the Codex that the agent is to run until a hook names another.
func recordCodex(p *plan.Plan, h home.Home, earlier home.Codex) home.Codex {
	program := usercodex.InShell(h).Path
	if program != earlier.Program {
		p.Remove(usercodex.LastUsedPath(h))
	} else if _, err := exec.LookPath("codex"); err != nil && program != "" {
		return earlier // its launcher may need the PATH of that time
	}
	return home.Codex{Program: program, Path: os.Getenv("PATH")}
}

// checkCodexVersion refuses a first install if the user's only Codex is too old. Where
// there is a newer one too, or an install to repair, it adds a note.
func checkCodexVersion(ctx context.Context, p *plan.Plan, h home.Home) error {
	own := usercodex.InShell(h)
	version, _ := own.Version(ctx) // install needs no Codex
	tooOld := usercodex.CheckVersion(own, version)
	if tooOld == nil {
		return nil
	}
	recentEnough := func(other cli.Codex) bool {
		version, err := other.Version(ctx)
		return err == nil && usercodex.CheckVersion(other, version) == nil
	}
	if !Installed(h) && !slices.ContainsFunc(usercodex.All(h), recentEnough) {
		return tooOld
	}
	p.Notef("Note that %v: %s.", tooOld, hint.Next(tooOld))
	return nil
}

// Installed reports whether jevctl has been installed and not rolled back.
func Installed(h home.Home) bool { return exists(receiptPath(h)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readTOML reads a file that may be absent, for a change to it.
func readTOML(path string) (text []byte, values map[string]any, err error) {
	if text, err = plan.Read(path); err != nil {
		return nil, nil, err
	}
	if values, err = tomlfile.Values(text); err != nil {
		return nil, nil, hint.With(fmt.Errorf("%s: %w", path, err), "correct the file, then run the command again")
	}
	return text, values, nil
}
