package verify

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/util/git"
	"jevctl/hook/verify/testlog"
)

// Authors is what is known of who wrote in a work tree during a task.
type Authors struct {
	// Worker is what the task's thread did, and Others what each other thread in the work tree did.
	Worker rollout.Writes
	Others []rollout.Writes
	// Since is when the task began.
	Since time.Time
	// FromCommit means that the earlier snapshot is a commit's, so that older uncommitted work differs from it too.
	FromCommit bool
}

// of says how sure it is that the worker changed a file, and that another thread did.
func (a *Authors) of(root, file string) (worker, other rollout.Authorship) {
	if a == nil {
		return rollout.Written, rollout.NotWritten
	}
	changed := a.changed(root, file)
	for _, writes := range a.Others {
		other = max(other, writes.Wrote(root, file, changed))
	}
	return a.Worker.Wrote(root, file, changed), other
}

// changed is when a file last changed. One that was deleted or moved does not say.
func (a *Authors) changed(root, file string) (when time.Time) {
	if info, err := os.Lstat(filepath.Join(root, file)); err == nil && (a.FromCommit || info.ModTime().After(a.Since)) {
		when = info.ModTime()
	}
	return when
}

// work is the worker's part of what changed during a task.
type work struct {
	after   git.Snapshot
	changes []git.Change
	// unsure has the changed files that may be someone else's.
	unsure map[string]bool
	patch  string
	cut    bool
	// shared means that another thread wrote in the work tree, or that someone changed a file after the worker.
	shared bool
}

func (j *Job) findWork(ctx context.Context) (w work, err error) {
	if w.after, err = j.Store.Snapshot(ctx); err != nil || w.after.Tree == j.Before.Tree {
		return w, err
	}
	if a, root := j.Authors, j.Store.Repo.Root; a != nil && a.FromCommit {
		patches := func(file string) []string { return a.Worker.Patches(root, file, a.changed(root, file)) }
		if j.Before, err = j.Store.Rewind(ctx, j.Before, w.after, patches); err != nil {
			return w, err
		}
	}
	all, err := j.Store.Changes(ctx, j.Before, w.after)
	if err != nil {
		return w, err
	}
	w.unsure = map[string]bool{}
	var hidden []git.Change
	for _, change := range all {
		worker, other := j.Authors.of(j.Store.Repo.Root, change.Path)
		w.shared = w.shared || worker == rollout.Named || other >= max(worker, rollout.Meanwhile)
		own := worker != rollout.NotWritten && worker >= other
		if own {
			w.changes = append(w.changes, change)
		}
		if own && worker < rollout.Written {
			w.unsure[change.Path] = true
		}
		if !own || w.withholds(change.Path) {
			hidden = append(hidden, change)
		}
	}
	shown := w.after
	if len(hidden) > 0 {
		if shown, err = j.Store.Undo(ctx, j.Before, w.after, hidden); err != nil {
			return w, err
		}
	}
	w.patch, w.cut, err = j.Store.Patch(ctx, j.Before, shown, maxPatch)
	return w, err
}

// withholds reports whether the judge gets only the name of a changed file.
func (w work) withholds(file string) bool { return w.unsure[file] || credentialFile(file) }

func (w work) paths() (paths []string) {
	for _, change := range w.changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// wroteTest reports whether a test may have been added. Rust keeps tests beside the code, and Python in docstrings.
func (w work) wroteTest() bool {
	return slices.ContainsFunc(w.changes, func(c git.Change) bool {
		return c.Added > 0 && (isTest(c.Path) || strings.HasSuffix(c.Path, ".rs") || strings.Contains(w.patch, ">>> "))
	})
}

// renames returns a test of whether two failures may be of one test: the work changed tests, and its
// diff removes each word that only the first name has and adds each that only the second has.
func (w work) renames() func(from, to testlog.Failure) bool {
	if !w.wroteTest() {
		return func(_, _ testlog.Failure) bool { return false }
	}
	diff := map[byte]map[string]bool{'-': {}, '+': {}}
	for line := range strings.Lines(strings.NewReplacer("\nrename from ", "\n-", "\nrename to ", "\n+").Replace(w.patch)) {
		if side := diff[line[0]]; side != nil {
			for _, word := range words(line) {
				side[word] = true
			}
		}
	}
	explained := func(name, other testlog.Failure, side map[string]bool) bool {
		shared := words(other.String())
		return !slices.ContainsFunc(words(name.String()), func(word string) bool { return !side[word] && !slices.Contains(shared, word) })
	}
	return func(from, to testlog.Failure) bool {
		return explained(from, to, diff['-']) && explained(to, from, diff['+'])
	}
}
