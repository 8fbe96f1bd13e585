package git

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
func (s Store) compare(ctx context.Context, before, after Snapshot, out io.Writer, flags ...string) error {
	w, err := s.open(before, after)
	if err != nil {
		return err
	}
	defer w.close()
	empty := *s.Repo
	empty.Root = filepath.Dir(w.index)
	w.store.Repo = &empty
	return w.run(ctx, call{env: []string{"GIT_DIR=" + empty.gitDir, "GIT_WORK_TREE=" + empty.Root}, stdout: out},
		"diff-tree", append(flags, "-r", "--no-ext-diff", "--no-textconv", "--no-color", before.Tree, after.Tree)...)
}

// Changes lists the files that differ between two snapshots.
func (s Store) Changes(ctx context.Context, before, after Snapshot) ([]Change, error) {
	out := newOutput(maxOutput)
	if err := s.compare(ctx, before, after, out, "--raw", "--numstat", "--no-renames", "-z"); err != nil {
		return nil, err
	}
	// Each file has two fields in the first part, and one in the second.
	fields := Fields(out.Bytes())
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
	patch := newOutput(limit)
	if err := s.compare(ctx, before, after, patch, "--patch", "--unified=8", "--find-renames"); err != nil && !patch.Cut() {
		return "", false, err
	}
	return patch.String(), patch.Cut(), nil
}

// Undo returns after with some of its changes since before undone.
func (s Store) Undo(ctx context.Context, before, after Snapshot, changes []Change) (Snapshot, error) {
	w, err := s.load(ctx, after.Tree, changes, before, after)
	if err != nil {
		return Snapshot{}, err
	}
	defer w.close()
	return w.finish(ctx)
}

// ExportEarlier writes what the changed files held in before under dir. A file that
// Git LFS keeps gets its content, if that is on this machine.
func (s Store) ExportEarlier(ctx context.Context, before Snapshot, changes []Change, dir string) error {
	w, err := s.load(ctx, "--empty", changes, before)
	if err != nil {
		return err
	}
	defer w.close()
	if err := w.export(ctx, dir); err != nil {
		return err
	}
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
			if err := copyFile(fmt.Sprintf("%s/../lfs/objects/%x/%x/%x", objects, id[:1], id[1:2], id), file); err != nil {
				return err
			}
		}
	}
	return nil
}

// Export writes the files of a snapshot under dir, which it creates.
func (s Store) Export(ctx context.Context, snapshot Snapshot, dir string) error {
	w, err := s.load(ctx, snapshot.Tree, nil, snapshot)
	if err != nil {
		return err
	}
	defer w.close()
	return w.export(ctx, dir)
}

// Files lists the paths in a snapshot.
func (s Store) Files(ctx context.Context, snapshot Snapshot) ([]string, error) {
	w, err := s.open(snapshot)
	if err != nil {
		return nil, err
	}
	defer w.close()
	out, err := w.output(ctx, nil, "ls-tree", "-r", "-z", "--name-only", snapshot.Tree)
	return Fields(out), err
}

// load opens an index that holds a tree, with the earlier side of some changes in it.
func (s Store) load(ctx context.Context, tree string, undone []Change, snapshots ...Snapshot) (*tempIndex, error) {
	w, err := s.open(snapshots...)
	if err != nil {
		return nil, err
	}
	var entries strings.Builder
	for _, change := range undone {
		entries.WriteString(change.before + "\t" + change.Path + "\x00") // mode 0 removes it
	}
	if _, err = w.output(ctx, nil, "read-tree", tree); err == nil && len(undone) > 0 {
		_, err = w.output(ctx, strings.NewReader(entries.String()), "update-index", "--replace", "-z", "--index-info")
	}
	if err != nil {
		w.close()
	}
	return w, err
}

func (w *tempIndex) export(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		_, err = w.output(ctx, nil, "checkout-index", "--all", "--prefix="+filepath.ToSlash(dir)+"/")
	}
	return err
}
