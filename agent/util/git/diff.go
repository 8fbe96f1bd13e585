package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jevctl/agent/util/bounded"
)

// A Change is one file that differs between two snapshots.
type Change struct {
	Path           string // from the root, with forward slashes
	Added, Removed int    // lines
	// New means that the earlier snapshot lacks the file.
	New bool

	// before is the file's earlier mode and object id, as update-index takes them.
	before string
}

// compare runs diff-tree in an empty work tree, where no .gitattributes can mark a
// source file as binary and so hide its change.
func (s Store) compare(ctx context.Context, before, after Snapshot, limit int, flags ...string) (string, error) {
	w, empty := s.open(ctx, before, after), *s.Repo
	empty.env = append(slices.Clip(empty.env), "GIT_DIR="+empty.gitDir, "GIT_WORK_TREE="+w.folder)
	empty.Root, empty.limit, w.Repo = w.folder, limit, &empty
	out := w.git("", append([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color", before.Tree, after.Tree}, flags...)...)
	return out, w.close()
}

// Changes lists the files that differ between two snapshots.
func (s Store) Changes(ctx context.Context, before, after Snapshot) ([]Change, error) {
	out, err := s.compare(ctx, before, after, maxOutput, "--raw", "--numstat", "--no-renames", "-z")
	if err != nil {
		return nil, err
	}
	// Each file has two fields in the first part, and one in the second.
	fields := Fields(out)
	changes := make([]Change, len(fields)/3)
	for i := range changes {
		raw, counts := strings.Fields(strings.TrimPrefix(fields[2*i], ":")), strings.SplitN(fields[2*len(changes)+i], "\t", 3)
		if len(raw) != 5 || len(counts) != 3 {
			return nil, fmt.Errorf("git diff-tree in %s: unexpected line %q", s.Repo.Root, fields[2*i])
		}
		changes[i] = Change{Path: counts[2], New: raw[4] == "A", before: raw[0] + " " + raw[2]}
		changes[i].Added, _ = strconv.Atoi(counts[0])
		changes[i].Removed, _ = strconv.Atoi(counts[1])
	}
	return changes, nil
}

// Patch is the text of the changes between two snapshots, or its first limit bytes if it is cut.
func (s Store) Patch(ctx context.Context, before, after Snapshot, limit int) (text string, cut bool, err error) {
	text, err = s.compare(ctx, before, after, limit, "--patch", "--unified=8", "--find-renames")
	if errors.Is(err, bounded.ErrTooLarge) {
		return text, true, nil
	}
	return text, false, err
}

// Undo returns after with some of its changes since before undone.
func (s Store) Undo(ctx context.Context, before, after Snapshot, changes []Change) (Snapshot, error) {
	if len(changes) == 0 {
		return after, nil
	}
	w := s.open(ctx, before, after)
	w.git("", "read-tree", after.Tree)
	w.putEarlier(changes)
	return w.finish()
}

// Rewind works out how the work tree was at a moment of which there is no snapshot. Patches gives a changed file's
// unified diffs since then, oldest first, and whether they are all that happened to it. If so, and they fit, they are taken back.
// Any other file is as in the commit of that moment, which is only a guess unless taking back its patches gives the same.
func (s Store) Rewind(ctx context.Context, after Snapshot, to time.Time, patches func(path string) (diffs []string, all bool)) (before Snapshot, guessed []Change, err error) {
	commit, err := s.Committed(ctx, to.Format("HEAD@{2006-01-02 15:04:05 -0700}"))
	if err != nil { // git keeps no log of it
		if commit, err = s.Committed(ctx, "HEAD"); err != nil {
			return Snapshot{}, nil, err
		}
	}
	changes, err := s.Changes(ctx, commit, after)
	w := s.open(ctx, commit, after)
	w.fail(err)
	w.git("", "read-tree", after.Tree)
	known := map[string]bool{}
	for _, change := range changes {
		if diffs, all := patches(change.Path); diffs != nil {
			header, attempt := fmt.Sprintf("--- %q\n+++ %[1]q\n", "a/"+change.Path), *w
			attempt.git(header+strings.Join(diffs, header), "apply", "--cached", "--reverse", "--whitespace=nowarn")
			known[change.Path] = all && attempt.err == nil
		}
	}
	unpatched, err := w.finish()
	if err == nil {
		changes, err = s.Changes(ctx, commit, unpatched)
	}
	if err != nil {
		return Snapshot{}, nil, err
	}
	guessed = slices.DeleteFunc(changes, func(c Change) bool { return known[c.Path] })
	before, err = s.Undo(ctx, commit, unpatched, guessed)
	return before, guessed, err
}

// putEarlier puts the earlier side of each change in the index.
func (w *tempIndex) putEarlier(changes []Change) {
	var entries []string
	for _, change := range changes {
		entries = append(entries, change.before+"\t"+change.Path) // mode 0 removes it
	}
	w.update(entries, "--replace", "--index-info")
}

// ExportEarlier writes what the changed files held in before under dir. A file that
// Git LFS keeps gets its content, if that is on this machine.
func (s Store) ExportEarlier(ctx context.Context, before Snapshot, changes []Change, dir string) error {
	w := s.open(ctx, before)
	w.putEarlier(changes)
	err := w.export(dir)
	for _, change := range changes {
		file := filepath.Join(dir, change.Path)
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<10 {
			continue
		}
		text, _ := os.ReadFile(file)
		var id []byte
		if _, err := fmt.Sscanf(string(text), "version https://git-lfs.github.com/spec/v1\noid sha256:%x", &id); err != nil || len(id) != 32 {
			continue
		}
		// Running the filter would be running a program that the repository names.
		for _, objects := range before.Borrowed {
			err = errors.Join(err, copyFile(fmt.Sprintf("%s/../lfs/objects/%x/%x/%x", objects, id[:1], id[1:2], id), file))
		}
	}
	return err
}
