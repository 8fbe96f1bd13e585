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
	// A file that was deleted or moved does not say when.
	var changed time.Time
	if info, err := os.Lstat(filepath.Join(root, file)); err == nil && (a.FromCommit || info.ModTime().After(a.Since)) {
		changed = info.ModTime()
	}
	for _, writes := range a.Others {
		other = max(other, writes.Wrote(root, file, changed))
	}
	return a.Worker.Wrote(root, file, changed), other
}

// work is the worker's part of what changed during a task.
type work struct {
	after   git.Snapshot
	changes []git.Change
	// unsure has the changed files that may be someone else's, and withheld those whose content is not in patch.
	unsure, withheld map[string]bool
	patch            string
	cut              bool
	// shared means that another thread wrote in the work tree, or that someone changed a file after the worker.
	shared bool
}

func (j Job) findWork(ctx context.Context) (w work, err error) {
	if w.after, err = j.Store.Snapshot(ctx); err != nil || w.after.Tree == j.Before.Tree {
		return w, err
	}
	all, err := j.Store.Changes(ctx, j.Before, w.after)
	if err != nil {
		return w, err
	}
	w.unsure, w.withheld = map[string]bool{}, map[string]bool{}
	var hidden []git.Change
	var tracked map[string]bool
	for _, change := range all {
		worker, other := j.Authors.of(j.Store.Repo.Root, change.Path)
		w.shared = w.shared || worker == rollout.Named || other >= max(worker, rollout.Meanwhile)
		if worker == rollout.NotWritten || other > worker {
			hidden = append(hidden, change)
			continue
		}
		w.changes, w.unsure[change.Path] = append(w.changes, change), worker < rollout.Written
		if worker == rollout.Meanwhile && tracked == nil {
			tracked = j.committedFiles(ctx)
		}
		// A formatter's changes are shown. A private file that the user saved while it ran is not.
		if credentialFile(change.Path) || worker == rollout.Named || worker == rollout.Meanwhile && !tracked[change.Path] {
			hidden, w.withheld[change.Path] = append(hidden, change), true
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

func (j Job) committedFiles(ctx context.Context) map[string]bool {
	found := map[string]bool{}
	head, _ := j.Store.Committed(ctx, "HEAD")
	files, _ := j.Store.Files(ctx, head) // with none, the judge only sees less
	for _, file := range files {
		found[file] = true
	}
	return found
}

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
