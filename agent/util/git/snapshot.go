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
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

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
}

// Snapshot notes the work tree as it is now. The error wraps bounded.ErrTooLarge when
// more than 20,000 files or 256 MiB are neither staged, committed nor ignored.
func (s Store) Snapshot(ctx context.Context) (Snapshot, error) {
	return s.snapshot(ctx, 0)
}

func (s Store) snapshot(ctx context.Context, depth int) (Snapshot, error) {
	if depth > maxNesting {
		return Snapshot{}, fmt.Errorf("%s: the nesting of repositories is %w", s.Repo.Root, bounded.ErrTooLarge)
	}
	w, err := s.open(Snapshot{Borrowed: []string{s.Repo.objects}})
	if err != nil {
		return Snapshot{}, err
	}
	defer w.close()
	if err := copyFile(s.Repo.index, w.index); err != nil {
		return Snapshot{}, err
	}
	// The index, with its flags, modes and changes, and the untracked files. Each is a walk over the disk, so they run together.
	var tracked, untracked []byte
	var walks errgroup.Group
	walks.Go(func() (err error) {
		tracked, err = w.output(ctx, nil, "ls-files", "-z", "-v", "--stage", "--modified")
		return err
	})
	walks.Go(func() (err error) {
		untracked, err = w.output(ctx, nil, "ls-files", "-z", "-v", "--others", "--exclude-standard")
		return err
	})
	if err := walks.Wait(); err != nil {
		return Snapshot{}, err
	}
	found, err := s.Repo.survey(append(tracked, untracked...))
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
		if err := w.graft(ctx, path, func(inner Store) (Snapshot, error) { return inner.snapshot(ctx, depth+1) }); err != nil {
			return Snapshot{}, err
		}
	}
	return w.finish(ctx)
}

// Committed is the snapshot of a clean checkout of a revision. The HEAD of a
// repository with no commit is empty.
func (s Store) Committed(ctx context.Context, revision string) (Snapshot, error) {
	w, err := s.open(Snapshot{Borrowed: []string{s.Repo.objects}})
	if err != nil {
		return Snapshot{}, err
	}
	defer w.close()
	tree, err := s.Repo.Output(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{tree}")
	if _, refused := errors.AsType[*Error](err); refused {
		if revision == "HEAD" {
			return w.finish(ctx)
		}
		err = hint.With(fmt.Errorf("%s has no revision %q", s.Repo.Root, revision), "name a branch, tag or commit of that repository")
	}
	if err != nil {
		return Snapshot{}, err
	}
	if _, err := w.output(ctx, nil, "read-tree", string(bytes.TrimSpace(tree))); err != nil {
		return Snapshot{}, err
	}
	out, err := w.output(ctx, nil, "ls-files", "-z", "--stage")
	if err != nil {
		return Snapshot{}, err
	}
	for _, entry := range Fields(out) {
		entry, nested := strings.CutPrefix(entry, submoduleMode+" ")
		if !nested {
			continue
		}
		commit, path, _ := strings.Cut(entry, " 0\t")
		if _, err := w.output(ctx, nil, "update-index", "--force-remove", "--", path); err != nil {
			return Snapshot{}, err
		}
		if err := w.graft(ctx, path, func(inner Store) (Snapshot, error) { return inner.Committed(ctx, commit) }); err != nil {
			return Snapshot{}, err
		}
	}
	return w.finish(ctx)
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
			if tag == 'H' && !bytes.HasPrefix(stage, []byte(submoduleMode)) {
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
				r.Root, bounded.ErrTooLarge, maxDirtyFiles, maxDirtyBytes>>20)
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

// copyFile copies one of git's own files, if it exists. It keeps the file's time, by which
// git knows the entries of an index whose file may have changed within the same tick.
func copyFile(from, to string) error {
	// A nested repository is the coding agent's to write, and opening a pipe would hang.
	source, err := os.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxOutput) {
		err = fmt.Errorf("%s is not a file of a usable size", from)
	}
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
