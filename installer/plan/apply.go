package plan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/store/home"
)

const (
	// LockName is the file in jevctl's home that Apply holds open.
	LockName = "plan.lock"
	lockWait = time.Minute
	// maxRebases bounds how often one write starts over because another program
	// changed the file first.
	maxRebases = 20
)

// Apply carries out the plan that build returns, and returns it as applied.
// The lock, the journal and the backups live in jevctl's home. Build
// runs under the lock and after any recovery, so it sees settled files.
func Apply(ctx context.Context, h home.Home, build func() (*Plan, error)) (*Plan, error) {
	unlock, err := lock(ctx, h)
	if err != nil {
		return nil, err
	}
	defer unlock()
	finish := func(p *Plan, err error) error {
		if unlock(); p.Finally == nil {
			return err
		}
		return p.Finally(context.WithoutCancel(ctx), err)
	}
	recovered, unrecovered := recoverJournal(h)
	if _, onDisk := errors.AsType[*fs.PathError](unrecovered); unrecovered != nil && !onDisk {
		return nil, unrecovered
	}
	p, err := build()
	if err == nil && !p.Urgent {
		err = unrecovered
	}
	if err != nil {
		return nil, err
	}
	if !p.KeepGoing && p.Err() != nil {
		return nil, p.Err()
	}
	p.Notes = append(recovered, p.Notes...)
	j := &journal{Version: journalVersion, home: h, Folder: time.Now().UTC().Format("2006-01-02T150405.000000Z")}
	err = p.run(ctx, j)
	removeSetAside(h.Binary())
	if err != nil {
		return nil, finish(p, errors.Join(err, j.close()))
	}
	// Once the journal is closed, a kill would leave nothing that names these folders.
	removeIfEmpty(p.prune...)
	checkpoint("closing")
	if err := j.close(); !p.Urgent {
		p.Refuse(err)
	}
	if len(j.Entries) > 0 {
		p.Backup = j.backup("")
	}
	err = finish(p, p.Err())
	removeIfEmpty(p.prune...) // the journal or the lock may have been the last file in one
	return p, err
}

// Used reports whether Apply has ever taken its lock in this home.
func Used(h home.Home) bool {
	_, err := os.Stat(h.Path(LockName))
	return err == nil
}

func lock(ctx context.Context, h home.Home) (unlock func(), err error) {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return nil, err
	}
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	l := flock.New(h.Path(LockName))
	if _, err := l.TryLockContext(wait, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another jevctl command is still changing files (it holds %s)", l.Path())
	} else if _, unwritable := errors.AsType[*fs.PathError](err); err != nil && !unwritable {
		return nil, err
	}
	// Where the lock cannot be made no journal can, so only an urgent plan gets further.
	return func() { _ = l.Unlock() }, nil
}

// run takes the steps in order, and on a failure takes them back.
func (p *Plan) run(ctx context.Context, j *journal) error {
	if p.KeepGoing {
		ctx = context.WithoutCancel(ctx) // stopping half way would leave more behind than finishing does
	}
	for i, s := range p.steps {
		if err := context.Cause(ctx); err != nil {
			return p.unwind(ctx, j, i, err)
		}
		err := p.take(ctx, s, j)
		if err != nil && !p.KeepGoing {
			return p.unwind(ctx, j, i+1, err)
		}
		if p.Refuse(err); err != nil && s.Vital {
			break
		}
	}
	return nil
}

// unwind stops at a step that cannot be undone, since that step may depend on
// all that came before it.
func (p *Plan) unwind(ctx context.Context, j *journal, taken int, cause error) error {
	last := step{Action: Action{Undo: p.AfterUndo}}
	for _, s := range slices.Backward(append([]step{last}, p.steps[:taken]...)) {
		var err error
		switch {
		case s.Undo != nil:
			err = s.Undo(context.WithoutCancel(ctx))
		case s.file != nil && s.file.unjournaled:
			err = s.file.put(s.file.Before)
		case s.file != nil:
			err = j.undo(s.file)
		}
		if err != nil {
			return fmt.Errorf("%w (and undoing the steps before it stopped: %w)", cause, err)
		}
	}
	return fmt.Errorf("%w (all changes were undone)", cause)
}

func (p *Plan) take(ctx context.Context, s step, j *journal) error {
	if f := s.file; f != nil {
		err := f.write(j, p.Urgent)
		if f.unjournaled {
			p.Notef("%s was changed with no backup, since none could be written.", f.Path)
		}
		return p.spare(f.Path, err)
	}
	if err := j.settle(); err != nil && !p.Urgent {
		return err
	} else if err != nil {
		_ = os.Remove(j.path()) // out of date, it would have a recovery undo what the action builds on
	}
	if err := s.Run(ctx); err != nil {
		return fmt.Errorf("%s: %w", s.Title, err)
	}
	return nil
}

// write replaces the file, starting over from its new content whenever another
// program got there first. Codex takes no lock on its files, so a write of its
// own between the last read and the rename, some microseconds, would be lost.
func (f *file) write(j *journal, urgent bool) error {
	for range maxRebases {
		commit, unstaged := draftOf(f.target, "new").commit, j.stage(f)
		if unstaged != nil {
			if undone := j.undo(f); undone != nil || !urgent {
				return errors.Join(unstaged, undone)
			}
			commit = f.put
		}
		current, err := Read(f.target)
		if err == nil && same(current, f.Before) {
			if err := commit(f.After); err != nil {
				return errors.Join(err, j.undo(f))
			}
			f.unjournaled = unstaged != nil
			return f.verify()
		}
		if err := errors.Join(err, j.undo(f)); err != nil {
			return err
		}
		if err := f.rebase(current); err != nil || f.None() {
			return err
		}
	}
	return fmt.Errorf("%s: another program keeps changing it", f.Path)
}

// put needs no journal and no free space: without room for a second copy, it writes in place.
func (f *file) put(data []byte) error {
	if data == nil {
		return os.Remove(f.target)
	}
	next := draftOf(f.target, "new")
	defer os.Remove(next.path)
	err := next.replace(data, f.mode)
	if _, missing := os.Stat(f.target); err != nil && missing == nil {
		return home.Overwrite(f.target, data)
	}
	return err
}

// verify reads the file back. Content that differs is fine if it still holds
// the change, as when Codex has already saved something on top.
func (f *file) verify() error {
	checkpoint("written")
	current, err := Read(f.target)
	if err != nil || same(current, f.After) {
		return err
	}
	if again, err := f.edit(current); err != nil || !same(again, current) {
		return fmt.Errorf("%s: another program overwrote the change", f.Path)
	}
	return nil
}

// checkpoint marks each moment at which the disk is in a new state. Tests
// replace it to kill the process there, or to write as Codex would.
var checkpoint = func(string) {}
