package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A tempIndex runs git with an index and an object folder of our own.
type tempIndex struct {
	store    Store
	index    string
	borrowed []string
}

func (s Store) open(snapshots ...Snapshot) (*tempIndex, error) {
	if err := os.MkdirAll(filepath.Join(s.Dir, "objects"), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.Dir, "index")
	if err != nil {
		return nil, err
	}
	w := &tempIndex{store: s, index: filepath.Join(dir, "index")}
	for _, snapshot := range snapshots {
		w.borrowed = append(w.borrowed, snapshot.Borrowed...)
	}
	return w, nil
}

func (w *tempIndex) close() { _ = os.RemoveAll(filepath.Dir(w.index)) }

func (w *tempIndex) run(ctx context.Context, c call, command string, args ...string) error {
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

func (w *tempIndex) output(ctx context.Context, stdin io.Reader, command string, args ...string) ([]byte, error) {
	out := newOutput(maxOutput)
	err := w.run(ctx, call{stdin: stdin, stdout: out}, command, args...)
	return out.Bytes(), err
}

// graft puts a nested repository's files where git would keep only its commit
// id, which says nothing of uncommitted work.
func (w *tempIndex) graft(ctx context.Context, path string, take func(Store) (Snapshot, error)) error {
	dir := filepath.Join(w.store.Repo.Root, path)
	inner, err := OpenAs(ctx, w.store.Repo.program, dir, w.store.Repo.variables)
	if errors.Is(err, ErrNotRepository) || errors.Is(err, fs.ErrNotExist) || err == nil && inner.Root != dir {
		return nil // no repository is checked out there
	}
	if err != nil {
		return err
	}
	snapshot, err := take(Store{Repo: inner, Dir: w.store.Dir})
	if err != nil {
		return err
	}
	w.borrowed = append(w.borrowed, snapshot.Borrowed...)
	_, err = w.output(ctx, nil, "read-tree", "--prefix="+path+"/", snapshot.Tree)
	return err
}

func (w *tempIndex) finish(ctx context.Context) (Snapshot, error) {
	// A partial clone lacks the files outside its sparse checkout.
	tree, err := w.output(ctx, nil, "write-tree", "--missing-ok")
	return Snapshot{Tree: string(bytes.TrimSpace(tree)), Borrowed: w.borrowed}, err
}
