package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Limits on what a snapshot copies: the files that differ from the index.
const (
	maxDirtyFiles = 20_000
	maxDirtyBytes = 256 << 20
	maxNesting    = 8
)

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
}

// Snapshot notes the work tree as it is now. The error wraps ErrTooLarge when
// more than 20,000 files or 256 MiB are neither staged, committed nor ignored.
func (s Store) Snapshot(ctx context.Context) (Snapshot, error) {
	return s.snapshot(ctx, 0)
}

func (s Store) snapshot(ctx context.Context, depth int) (Snapshot, error) {
	if depth > maxNesting {
		return Snapshot{}, fmt.Errorf("%s: the nesting of repositories is %w", s.Repo.Root, ErrTooLarge)
	}
	w, err := s.open(Snapshot{Borrowed: []string{s.Repo.objects}})
	if err != nil {
		return Snapshot{}, err
	}
	defer w.close()
	if err := copyIndex(s.Repo.index, w.index); err != nil {
		return Snapshot{}, err
	}
	// One pass lists the index, with its flags and modes, and all that differs from it.
	out, err := w.output(ctx, nil, "ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard")
	if err != nil {
		return Snapshot{}, err
	}
	found, err := s.Repo.survey(out)
	if err != nil {
		return Snapshot{}, err
	}
	for _, step := range []struct{ paths, flags []string }{
		{found.unwatched, []string{"--no-assume-unchanged"}},
		{found.unwatched, []string{"--no-skip-worktree"}},
		{found.gone, []string{"--force-remove"}},
		{found.dirty, []string{"--add", "--remove", "--replace"}},
	} {
		if len(step.paths) == 0 {
			continue
		}
		paths := strings.NewReader(strings.Join(step.paths, "\x00") + "\x00")
		if _, err := w.output(ctx, paths, "update-index", append(step.flags, "-z", "--stdin")...); err != nil {
			return Snapshot{}, err
		}
	}
	for _, path := range found.nested {
		if err := s.graft(ctx, w, path, depth); err != nil {
			return Snapshot{}, err
		}
	}
	// A partial clone lacks the files outside its sparse checkout.
	tree, err := w.output(ctx, nil, "write-tree", "--missing-ok")
	return Snapshot{Tree: string(bytes.TrimSpace(tree)), Borrowed: w.borrowed}, err
}

// graft puts a nested repository's files where git would keep only its commit
// id, which says nothing of uncommitted work.
func (s Store) graft(ctx context.Context, w *workbench, path string, depth int) error {
	dir := filepath.Join(s.Repo.Root, path)
	inner, err := Open(ctx, dir)
	if errors.Is(err, ErrNotRepository) || err == nil && inner.Root != dir {
		return nil // its .git is no repository
	}
	if err != nil {
		return err
	}
	snapshot, err := Store{Repo: inner, Dir: s.Dir}.snapshot(ctx, depth+1)
	if err != nil {
		return err
	}
	w.borrowed = append(w.borrowed, snapshot.Borrowed...)
	_, err = w.output(ctx, nil, "read-tree", "--prefix="+path+"/", snapshot.Tree)
	return err
}

// survey sorts the paths for which the index does not describe the work tree.
type survey struct {
	dirty     []string // files and links to read again
	gone      []string // entries with no file in their place
	unwatched []string // entries that the user told git not to look at
	nested    []string // submodules and other repositories
}

func (r *Repo) survey(listing []byte) (survey, error) {
	var found survey
	var size int64
	seen := map[string]bool{}
	for entry := range bytes.SplitSeq(listing, []byte{0}) {
		if len(entry) < 3 {
			continue
		}
		tag, name := entry[0], entry[2:]
		if tag != '?' {
			var stage []byte
			stage, name, _ = bytes.Cut(name, []byte{'\t'})
			if tag == 'H' && !bytes.HasPrefix(stage, []byte("160000")) {
				continue
			}
		}
		path := strings.TrimSuffix(string(name), "/")
		if seen[path] {
			continue
		}
		seen[path] = true

		full := filepath.Join(r.Root, path)
		info, err := os.Lstat(full)
		switch {
		case err != nil && (tag == 'S' || tag == 's'): // outside a sparse checkout
		case err != nil || r.behindLink(full):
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
			return survey{}, fmt.Errorf("%s: uncommitted work is %w (over %d files or %d MiB); commit or ignore some",
				r.Root, ErrTooLarge, maxDirtyFiles, maxDirtyBytes>>20)
		}
	}
	return found, nil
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

// copyIndex keeps the time of the index, by which git knows the entries whose
// file may have changed within the same tick.
func copyIndex(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing was ever staged
	}
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// A workbench runs git with an index and an object folder of our own.
type workbench struct {
	store    Store
	index    string
	borrowed []string
}

func (s Store) open(snapshots ...Snapshot) (*workbench, error) {
	if err := os.MkdirAll(filepath.Join(s.Dir, "objects"), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.Dir, "index")
	if err != nil {
		return nil, err
	}
	w := &workbench{store: s, index: filepath.Join(dir, "index")}
	for _, snapshot := range snapshots {
		w.borrowed = append(w.borrowed, snapshot.Borrowed...)
	}
	return w, nil
}

func (w *workbench) close() { _ = os.RemoveAll(filepath.Dir(w.index)) }

func (w *workbench) run(ctx context.Context, c call, command string, args ...string) error {
	quoted := slices.Clone(w.borrowed)
	for i, dir := range quoted {
		quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(dir) + `"`
	}
	c.env = append(c.env,
		"GIT_INDEX_FILE="+w.index,
		"GIT_OBJECT_DIRECTORY="+filepath.Join(w.store.Dir, "objects"),
		"GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(quoted, string(os.PathListSeparator)))
	return w.store.Repo.run(ctx, c, command, args...)
}

func (w *workbench) output(ctx context.Context, stdin io.Reader, command string, args ...string) ([]byte, error) {
	out := &capped{room: maxOutput}
	err := w.run(ctx, call{stdin: stdin, stdout: out}, command, args...)
	return out.data, err
}
