package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"jevctl/agent/util/bounded"
	"jevctl/agent/util/hint"
)

// Limits on what a snapshot copies: the files that differ from the index.
const (
	maxDirtyFiles = 20_000
	maxDirtyBytes = 256 << 20
	maxNesting    = 8
)

const submoduleMode = "160000"

// A Snapshot is the content of a work tree at one moment: tracked and untracked
// files, those of nested repositories too, but no ignored file.
type Snapshot struct {
	// Tree is a git tree id, so equal content gives equal trees.
	Tree string `json:"tree"`
	// Borrowed lists the object folders that hold the committed and staged files.
	Borrowed []string `json:"borrowed"`
}

// A Store keeps snapshots of Repo in Dir, a folder outside the repository. Only
// content that the repository lacks is copied. Deleting Dir deletes them all.
type Store struct {
	Repo *Repo
	Dir  string

	depth int // of Repo among nested repositories
}

// Snapshot notes the work tree as it is now. The error wraps bounded.ErrTooLarge when
// more than 20,000 files or 256 MiB are neither staged, committed nor ignored.
func (s Store) Snapshot(ctx context.Context) (Snapshot, error) {
	w := s.open(ctx, Snapshot{Borrowed: []string{s.Repo.objects}})
	w.fail(copyFile(s.Repo.index, w.file()))
	found := w.survey()
	w.update(found.unwatched, "--no-assume-unchanged", "--stdin")
	w.update(found.unwatched, "--no-skip-worktree", "--stdin")
	w.update(found.gone, "--force-remove", "--stdin")
	w.update(found.dirty, "--add", "--remove", "--replace", "--stdin")
	for _, path := range found.nested {
		w.graft(path, func(inner Store) (Snapshot, error) { return inner.Snapshot(ctx) })
	}
	return w.finish()
}

// Committed is the snapshot of a clean checkout of a revision. The HEAD of a
// repository with no commit is empty.
func (s Store) Committed(ctx context.Context, revision string) (Snapshot, error) {
	tree, err := s.Repo.run(ctx, "", "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{tree}")
	if _, refused := errors.AsType[*Error](err); refused && revision == "HEAD" {
		tree, err = "--empty", nil
	} else if refused {
		err = hint.With(fmt.Errorf("%s has no revision %q", s.Repo.Root, revision), "name a branch, tag or commit of that repository")
	}
	w := s.open(ctx, Snapshot{Borrowed: []string{s.Repo.objects}})
	w.fail(err)
	w.git("", "read-tree", strings.TrimSpace(tree))
	for _, entry := range Fields(w.git("", "ls-files", "-z", "--stage")) {
		if entry, nested := strings.CutPrefix(entry, submoduleMode+" "); nested {
			commit, path, _ := strings.Cut(entry, " 0\t")
			w.update([]string{path}, "--force-remove", "--stdin")
			w.graft(path, func(inner Store) (Snapshot, error) { return inner.Committed(ctx, commit) })
		}
	}
	return w.finish()
}

// Export writes the files of a snapshot under dir, which it creates.
func (s Store) Export(ctx context.Context, snapshot Snapshot, dir string) error {
	w := s.open(ctx, snapshot)
	w.git("", "read-tree", snapshot.Tree)
	return w.export(dir)
}

// Files lists the paths in a snapshot.
func (s Store) Files(ctx context.Context, snapshot Snapshot) ([]string, error) {
	w := s.open(ctx, snapshot)
	out := w.git("", "ls-tree", "-r", "-z", "--name-only", snapshot.Tree)
	return Fields(out), w.close()
}

// A survey sorts the paths for which the index does not describe the work tree.
type survey struct {
	dirty     []string // files and links to read again
	gone      []string // entries with no file in their place
	unwatched []string // entries that the user told git not to look at
	nested    []string // submodules and other repositories
}

func (w *tempIndex) survey() (found survey) {
	// The untracked files, and the index with its flags, modes and changes. Each is a walk over the disk, so they run together.
	second, untracked := *w, make(chan string)
	go func() { untracked <- second.git("", "ls-files", "-z", "-v", "--others", "--exclude-standard") }()
	listing := w.git("", "ls-files", "-z", "-v", "--stage", "--modified") + <-untracked
	w.fail(second.err)

	var size int64
	seen := map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if len(entry) < 3 || w.err != nil {
			continue
		}
		tag, path := entry[0], strings.TrimSuffix(entry[2:], "/")
		if tag != '?' {
			_, path, _ = strings.Cut(path, "\t")
		}
		if seen[path] || tag == 'H' && !strings.HasPrefix(entry[2:], submoduleMode) {
			continue
		}
		seen[path] = true

		full := filepath.Join(w.Repo.Root, path)
		info, err := os.Lstat(full)
		switch {
		case err != nil && (tag == 'S' || tag == 's'): // outside a sparse checkout
		case err != nil || w.Repo.behindLink(full):
			found.gone = append(found.gone, path)
		case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
			found.dirty = append(found.dirty, path)
			size += info.Size()
			if tag == 'S' || tag >= 'a' {
				found.unwatched = append(found.unwatched, path)
			}
		default:
			found.gone = append(found.gone, path)
			if _, err := os.Lstat(filepath.Join(full, ".git")); err == nil {
				found.nested = append(found.nested, path)
			}
		}
		if len(found.dirty) > maxDirtyFiles || size > maxDirtyBytes {
			w.fail(fmt.Errorf("%s: uncommitted work is %w (over %d files or %d MiB); commit or ignore some",
				w.Repo.Root, bounded.ErrTooLarge, maxDirtyFiles, maxDirtyBytes>>20))
		}
	}
	return found
}

// behindLink reports whether a link has replaced one of the path's folders.
func (r *Repo) behindLink(path string) bool {
	for dir := filepath.Dir(path); len(dir) > len(r.Root); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			return true
		}
	}
	return false
}

// copyFile copies one of git's own files, if it exists. It keeps the file's time, by which
// git knows the entries of an index whose file may have changed within the same tick.
func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	data, unread := bounded.ReadFile(from, maxOutput)
	if err = cmp.Or(err, unread); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
