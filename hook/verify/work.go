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
}

// findWork finds the worker's changes, and the diff that the judge may see.
func (v *verification) findWork(ctx context.Context) (err error) {
	if v.after, err = v.Store.Snapshot(ctx); err != nil {
		return err
	}
	rewound := v.Before.Tree == ""
	var guessed map[string]bool
	if rewound {
		if guessed, err = v.rewind(ctx); err != nil {
			return err
		}
	}
	all, err := v.Store.Changes(ctx, v.Before, v.after)
	if err != nil {
		return err
	}
	v.Tree, v.unsure = v.after.Tree, map[string]bool{}
	var hidden []git.Change
	for _, change := range all {
		worker, other := v.authorsOf(change.Path, rewound)
		v.shared = v.shared || worker == rollout.Named || other >= max(worker, rollout.Meanwhile)
		own := worker != rollout.NotWritten && worker >= other
		if own {
			v.changes, v.Changed = append(v.changes, change), append(v.Changed, change.Path)
		}
		if own && worker < rollout.Written {
			v.unsure[change.Path] = true
		}
		// A guess may hold the user's earlier edits. A build's leftover is no worry, since a failure must repeat without it.
		if leftover := change.New && v.unsure[change.Path]; own && guessed[change.Path] && !leftover {
			v.shared = true
		}
		if !own || v.withholds(change.Path) {
			hidden = append(hidden, change)
		}
	}
	shown, err := v.Store.Undo(ctx, v.Before, v.after, hidden)
	if err == nil {
		v.patch, v.cut, err = v.Store.Patch(ctx, v.Before, shown, maxPatch)
	}
	v.Sensitive = slices.ContainsFunc(v.changes, sensitive)
	// Rust keeps tests beside the code, and Python in docstrings.
	v.wroteTest = slices.ContainsFunc(v.changes, func(c git.Change) bool {
		return c.Added > 0 && (isTest(c.Path) || strings.HasSuffix(c.Path, ".rs") || strings.Contains(v.patch, ">>> "))
	})
	return err
}

// rewind works out Before for a task that has no snapshot. It returns the files whose
// difference from Before may include edits that are older than the task.
func (v *verification) rewind(ctx context.Context) (guessed map[string]bool, err error) {
	worker, root := v.Authors.Worker, v.Store.Repo.Root
	var changes []git.Change
	v.Before, changes, err = v.Store.Rewind(ctx, v.after, v.Authors.Since, func(file string) ([]string, bool) {
		return worker.Patches(root, file, v.modified(file))
	})
	guessed = map[string]bool{}
	for _, change := range changes {
		guessed[change.Path] = !worker.Replaced(root, change.Path)
	}
	return guessed, err
}

// authorsOf says how sure it is that the worker changed a file, and that another thread did.
func (v *verification) authorsOf(file string, rewound bool) (worker, other rollout.Authorship) {
	if v.Authors == nil {
		return rollout.Written, rollout.NotWritten
	}
	// An old file that differs from a snapshot was moved, and does not say when. One that differs from a commit is older work.
	root, changed := v.Store.Repo.Root, v.modified(file)
	if !rewound && !changed.After(v.Authors.Since) {
		changed = time.Time{}
	}
	for _, writes := range v.Authors.Others {
		other = max(other, writes.Wrote(root, file, changed))
	}
	return v.Authors.Worker.Wrote(root, file, changed), other
}

// modified is zero for a file that was deleted.
func (v *verification) modified(file string) (when time.Time) {
	if info, err := os.Lstat(filepath.Join(v.Store.Repo.Root, file)); err == nil {
		when = info.ModTime()
	}
	return when
}

// withholds reports whether the judge gets only the name of a changed file.
func (v *verification) withholds(file string) bool { return v.unsure[file] || credentialFile(file) }

// renames returns a test of whether two failures may be of one test: the work changed tests, and its
// diff removes each word that only the first name has and adds each that only the second has.
func (v *verification) renames() func(from, to testlog.Failure) bool {
	diff := map[byte]map[string]bool{'-': {}, '+': {}}
	for line := range strings.Lines(strings.NewReplacer("\nrename from ", "\n-", "\nrename to ", "\n+").Replace(v.patch)) {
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
		return v.wroteTest && explained(from, to, diff['-']) && explained(to, from, diff['+'])
	}
}
