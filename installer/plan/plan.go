// Package plan makes a change to the user's machine as data first: the one Plan
// that is shown as diffs is the one that Apply carries out.
//
// Apply holds a lock, backs up each file and replaces it atomically, keeping
// links, mode and owner. If a step fails or the context ends, the steps before
// it are undone. If the process is killed, the next Apply first undoes the
// files written since the last action, so each run of files between actions is
// all or nothing. What another program wrote meanwhile is never undone.
package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
)

// Plan is a list of steps. The zero value is an empty plan.
type Plan struct {
	// KeepGoing lets the other steps run, and stand, when one is refused or
	// fails. It suits taking things away, where every part done is a gain.
	KeepGoing bool
	// Urgent lets files change with no backup and no journal, where those cannot be
	// written. It is for the plans that keep Codex working on a full or read-only disk.
	Urgent bool
	// Dispensable, if set, is a folder in which a change that cannot be made is only noted.
	Dispensable string
	// AfterUndo, if set, is called once a failure has had all the steps undone.
	AfterUndo func(context.Context) error
	// Finally, if set, is called once the steps have run or been undone, and the lock is
	// free. It gets the plan's error, and returns the one to report.
	Finally func(context.Context, error) error
	// Notes are what the user should know beside the diffs.
	Notes []string
	// Own lists the folders that hold only our files, for a short text: see String.
	Own []string
	// Backup is the folder in which Apply kept the earlier files, if any.
	Backup string

	steps   []step
	prune   []string
	refused []error
	spared  bool
}

// step is the change of a file, or else an action.
type step struct {
	file *file
	Action
}

// Action is a step other than a file change, such as starting a service. Run
// must be safe to repeat: after a kill, the next plan simply runs it again.
type Action struct {
	Title string
	// Writes are the changes that Run makes to files, which are shown below the title.
	Writes []Change
	Run    func(context.Context) error
	// Undo, if set, is called when Run or a later step fails.
	Undo func(context.Context) error
	// Vital ends even a KeepGoing plan if Run fails.
	Vital bool
}

// Change is a file's content before and after. Nil stands for no file.
type Change struct {
	Path          string // as the user knows it
	Before, After []byte
}

// None reports whether the file stays as it is.
func (c Change) None() bool { return same(c.Before, c.After) }

// EditFunc turns a file's content into the wanted content. Nil stands for no
// file, on both sides. It is called again if the file changes before the write.
type EditFunc func(old []byte) ([]byte, error)

// Edit adds a change to path, unless edit changes nothing. A file that does not
// exist yet gets mode. A file that cannot be read, edited or written is
// refused: see Err.
func (p *Plan) Edit(path string, mode fs.FileMode, edit EditFunc) {
	f := &file{Change: Change{Path: path}, mode: mode, edit: edit}
	if err := p.prepare(f); err != nil {
		p.Refuse(p.spare(path, err))
	} else if !f.None() {
		p.steps = append(p.steps, step{file: f})
	}
}

func (p *Plan) prepare(f *file) error {
	// A rename onto a link would replace the link itself.
	var ok bool
	if f.target, ok = realpath.Resolve(f.Path); !ok {
		return fmt.Errorf("%s is not absolute, or its links form a loop", f.Path)
	}
	current, err := Read(f.target)
	if err != nil {
		return err
	}
	for _, s := range p.steps {
		if s.file != nil && s.file.target == f.target {
			current = s.file.After
		}
	}
	if err := f.rebase(current); err != nil || f.None() {
		return err
	}
	return checkWritable(f.target)
}

// Write adds a change that makes data the whole content of path.
func (p *Plan) Write(path string, mode fs.FileMode, data []byte) {
	p.Edit(path, mode, func([]byte) ([]byte, error) { return data, nil })
}

// Remove adds the removal of the file at path.
func (p *Plan) Remove(path string) { p.Write(path, 0, nil) }

// Discard adds the deletion of a file or folder of ours that nobody would want
// back: it is not backed up, and cannot be undone.
func (p *Plan) Discard(path string) { p.DiscardIf(path, func() bool { return true }) }

// DiscardIf is Discard, provided that a condition holds when its turn comes.
func (p *Plan) DiscardIf(path string, condition func() bool) {
	if _, err := os.Lstat(path); err != nil {
		return
	}
	p.Do(Action{Title: "remove " + path, Run: func(context.Context) error {
		if !condition() {
			return nil
		}
		setAside(path)
		return p.spare(path, home.RemoveAll(path))
	}})
}

// Append adds the steps and refusals of a plan that was tried on its own.
func (p *Plan) Append(trial *Plan) {
	p.steps, p.refused = append(p.steps, trial.steps...), append(p.refused, trial.refused...)
}

// Prune removes, in order and after the last step, those folders that are empty.
func (p *Plan) Prune(folders ...string) { p.prune = append(p.prune, folders...) }

// Do adds an action.
func (p *Plan) Do(a Action) { p.steps = append(p.steps, step{Action: a}) }

// Notef adds a note.
func (p *Plan) Notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Refuse records why a step could not be planned. It ignores nil.
func (p *Plan) Refuse(err error) {
	if err != nil {
		p.refused = append(p.refused, err)
	}
}

// Err returns the refusals. With any, Apply changes nothing unless KeepGoing is set.
func (p *Plan) Err() error { return errors.Join(p.refused...) }

// Whole reports whether no step has been refused, has failed or has been left out so far.
func (p *Plan) Whole() bool { return p.Err() == nil && !p.spared }

// spare returns the failure to change path, unless the plan can do without that change.
func (p *Plan) spare(path string, err error) error {
	if err == nil || p.Dispensable == "" || !realpath.Within(path, p.Dispensable) {
		return err
	}
	if !p.spared {
		p.Notef("jevctl's own files stay as they are (%v). Codex does not need them changed; "+
			"run this again later to finish.", err)
	}
	p.spared = true
	return nil
}

// Len is the number of files and actions. It grows only with a real change.
func (p *Plan) Len() int { return len(p.steps) }

// file is a change to one file, and how to make it.
type file struct {
	Change
	target      string // with links followed
	mode        fs.FileMode
	edit        EditFunc
	unjournaled bool // written with no backup
}

// rebase works the change out from current. A file that exists keeps its mode.
func (f *file) rebase(current []byte) (err error) {
	if info, err := os.Stat(f.target); err == nil {
		f.mode = info.Mode().Perm()
	}
	f.Before = current
	if f.After, err = f.edit(current); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// same tells an empty file from none, which bytes.Equal does not.
func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
