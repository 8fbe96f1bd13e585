package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A Change is one file that differs between two snapshots.
type Change struct {
	Path           string // from the root, with forward slashes
	Added, Removed int    // lines
	Binary         bool
}

// A Diff is what happened between two snapshots.
type Diff struct {
	Changes []Change // always complete
	Patch   string
	Cut     bool // Patch is only the start
}

// Diff compares two snapshots, keeping at most limit bytes of the patch.
func (s Store) Diff(ctx context.Context, before, after Snapshot, limit int) (Diff, error) {
	w, err := s.open(before, after)
	if err != nil {
		return Diff{}, err
	}
	defer w.close()
	compare := func(flags ...string) []string {
		return append(flags, "-r", "--no-ext-diff", "--no-textconv", "--no-color", before.Tree, after.Tree)
	}
	// In an empty work tree no .gitattributes can mark a source file as binary and so hide its change.
	empty := *s.Repo
	empty.Root = filepath.Dir(w.index)
	w.store.Repo = &empty
	env := []string{"GIT_DIR=" + empty.gitDir, "GIT_WORK_TREE=" + empty.Root}

	stats := newOutput(maxOutput)
	if err := w.run(ctx, call{env: env, stdout: stats}, "diff-tree", compare("--numstat", "--no-renames", "-z")...); err != nil {
		return Diff{}, err
	}
	var diff Diff
	for _, line := range Fields(stats.Bytes()) {
		fields := strings.SplitN(line, "\t", 3)
		if len(fields) != 3 {
			return Diff{}, fmt.Errorf("git diff-tree in %s: unexpected line %q", s.Repo.Root, line)
		}
		change := Change{Path: fields[2], Binary: fields[0] == "-"}
		change.Added, _ = strconv.Atoi(fields[0])
		change.Removed, _ = strconv.Atoi(fields[1])
		diff.Changes = append(diff.Changes, change)
	}
	patch := newOutput(limit)
	err = w.run(ctx, call{env: env, stdout: patch}, "diff-tree", compare("--patch", "--unified=8", "--find-renames")...)
	if err != nil && !patch.Cut() {
		return Diff{}, err
	}
	diff.Patch, diff.Cut = patch.String(), patch.Cut()
	return diff, nil
}

// Export writes the files of a snapshot under dir, which it creates.
func (s Store) Export(ctx context.Context, snapshot Snapshot, dir string) error {
	w, err := s.open(snapshot)
	if err != nil {
		return err
	}
	defer w.close()
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if _, err := w.output(ctx, nil, "read-tree", snapshot.Tree); err != nil {
		return err
	}
	_, err = w.output(ctx, nil, "checkout-index", "--all", "--prefix="+filepath.ToSlash(dir)+"/")
	return err
}
