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
	j := newJournal(h)
	err = p.run(ctx, j)
	removeSetAside(h.Binary())
	if err != nil {
		return nil, finish(p, errors.Join(err, j.close()))
	}
	// Once the journal is closed, a kill would leave nothing that names these folders.
	p.pruneFolders()
	checkpoint("closing")
	if err := j.close(); !p.Urgent {
		p.Refuse(err)
	}
	p.Backup = j.keptIn()
	for _, s := range p.steps {
		if s.file != nil && s.file.unjournaled {
			p.Notef("%s was changed with no backup, since none could be written.", s.file.path)
		}
	}
	err = finish(p, p.Err())
	p.pruneFolders() // the journal or the lock may have been the last file in one
	return p, err
}

func (p *Plan) pruneFolders() {
	for _, folder := range p.prune {
		removeIfEmpty(folder)
	}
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
	var undo []func(context.Context) error
	for _, s := range p.steps {
		err := context.Cause(ctx)
		switch {
		case s.condition != nil:
			if err := s.condition(); err != nil {
				p.Refuse(err)
				return nil
			}
			continue
		case p.KeepGoing:
			// Stopping half way would leave more behind than finishing does.
			p.Refuse(p.take(context.WithoutCancel(ctx), s, j))
			continue
		case err == nil:
			err = p.take(ctx, s, j)
			undo = append(undo, s.undo(j))
		}
		if err != nil {
			return unwind(context.WithoutCancel(ctx), undo, err)
		}
	}
	return nil
}

// unwind stops at a step that cannot be undone, since that step may depend on
// all that came before it.
func unwind(ctx context.Context, undo []func(context.Context) error, cause error) error {
	for _, back := range slices.Backward(undo) {
		if back == nil {
			continue
		}
		if err := back(ctx); err != nil {
			return fmt.Errorf("%w (and undoing the steps before it stopped: %w)", cause, err)
		}
	}
	return fmt.Errorf("%w (all changes were undone)", cause)
}

func (p *Plan) take(ctx context.Context, s step, j *journal) error {
	if s.file != nil {
		return p.spare(s.file.path, s.file.write(j, p.Urgent))
	}
	if s.action.Run == nil {
		return nil
	}
	if err := j.settle(); err != nil && !p.Urgent {
		return err
	} else if err != nil {
		_ = os.Remove(j.path()) // out of date, it would have a recovery undo what the action builds on
	}
	if err := s.action.Run(ctx); err != nil {
		return fmt.Errorf("%s: %w", s.action.Title, err)
	}
	return nil
}

func (s step) undo(j *journal) func(context.Context) error {
	if s.file == nil {
		return s.action.Undo
	}
	return func(context.Context) error {
		if s.file.unjournaled {
			return s.file.put(s.file.before)
		}
		return j.undo(s.file)
	}
}

// write replaces the file, starting over from its new content whenever another
// program got there first. Codex takes no lock on its files, so a write of its
// own between the last read and the rename, some microseconds, would be lost.
func (f *file) write(j *journal, urgent bool) error {
	for range maxRebases {
		next, err := j.stage(f)
		if err != nil {
			if undone := j.undo(f); undone != nil || !urgent {
				return errors.Join(err, undone)
			}
			return f.writeUnjournaled()
		}
		current, err := Read(f.target)
		if err == nil && same(current, f.before) {
			if err := next.commit(f.after); err != nil {
				return errors.Join(err, j.undo(f))
			}
			return f.verify()
		}
		if err := errors.Join(err, j.undo(f)); err != nil {
			return err
		}
		if err := f.rebase(current); err != nil || same(f.before, f.after) {
			return err
		}
	}
	return fmt.Errorf("%s: another program keeps changing it", f.path)
}

// verify reads the file back. Content that differs is fine if it still holds
// the change, as when Codex has already saved something on top.
func (f *file) verify() error {
	checkpoint("written")
	current, err := Read(f.target)
	if err != nil || same(current, f.after) {
		return err
	}
	if again, err := f.edit(current); err != nil || !same(again, current) {
		return fmt.Errorf("%s: another program overwrote the change", f.path)
	}
	return nil
}

// checkpoint marks each moment at which the disk is in a new state. Tests
// replace it to kill the process there, or to write as Codex would.
var checkpoint = func(string) {}
