// Package writable finds programs that the coding agent cannot have planted.
//
// jevctl runs Codex, git and the system's tools outside Codex's sandbox, often with a PATH
// that leads into a project, as an active .venv does. Each search for one goes through [Folders].
package writable

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// Folders are those that the coding agent can write, or once could. The zero value has none.
type Folders struct {
	// known says of a resolved folder, in lower case, whether it counts. Any other counts if it is in notes.
	known map[string]bool
	notes Notes
}

// New returns the listed folders and the noted ones, but for any that holds a spared place. Many have once
// started Codex in their home, or in /, and that must not rule out all of their programs for ever.
func New(listed []string, notes Notes, spared ...string) Folders {
	w := Folders{notes: notes}.With(listed...)
	for _, place := range spared {
		realpath.Follow(place, func(step string) { w.known[strings.ToLower(step)] = false })
	}
	return w
}

// With adds folders, which count whatever they hold.
func (w Folders) With(folders ...string) Folders {
	known := map[string]bool{}
	maps.Copy(known, w.known)
	for _, folder := range folders {
		if folder, ok := realpath.Resolve(realpath.ExpandHome(folder)); ok {
			known[strings.ToLower(folder)] = true
		}
	}
	return Folders{known, w.notes}
}

// Spares reports whether a resolved folder holds a spared place. Work in one, as in a home
// that is a repository of dotfiles, may use its programs where there are no others.
func (w Folders) Spares(folder string) bool {
	counts, isKnown := w.known[strings.ToLower(folder)]
	return isKnown && !counts
}

// Holds reports whether the way to path, links included, passes through one of the folders.
// So may that to a relative path, which depends on where we are started.
func (w Folders) Holds(path string) (held bool) {
	_, ok := realpath.Follow(path, func(step string) {
		counts, isKnown := w.known[strings.ToLower(step)]
		held = held || counts || !isKnown && w.notes.has(step)
	})
	return held || !ok
}

// Outside returns the other folders of a PATH.
func (w Folders) Outside(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), w.Holds)
}

// SearchPath is our PATH without the folders. A program needs it too, since it may start others by name.
func (w Folders) SearchPath() string {
	return strings.Join(w.Outside(os.Getenv("PATH")), string(os.PathListSeparator))
}

// Programs returns those of that name on our PATH that may be run: at least one, or else an
// error that wraps [exec.ErrNotFound].
func (w Folders) Programs(name string) (programs []string, err error) {
	err = &exec.Error{Name: name, Err: exec.ErrNotFound}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		switch program, missing := exec.LookPath(filepath.Join(folder, name)); {
		case missing != nil || !filepath.IsAbs(folder):
		case w.Holds(program):
			err = fmt.Errorf("%s is where the coding agent can write, and there is no other: %w", program, exec.ErrNotFound)
		default:
			programs = append(programs, program)
		}
	}
	if len(programs) == 0 {
		return nil, err
	}
	return programs, nil
}

// Command is [exec.CommandContext] for the first of [Folders.Programs].
func (w Folders) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	programs, err := w.Programs(name)
	if err != nil {
		return &exec.Cmd{Path: name, Err: err}
	}
	cmd := exec.CommandContext(ctx, programs[0], args...)
	cmd.Env = append(os.Environ(), "PATH="+w.SearchPath())
	return cmd
}
