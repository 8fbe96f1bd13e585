package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/bounded"
)

// A tempIndex runs git with an index and an object folder of our own. After its first error it
// runs nothing more. It ends with close, finish or export, which return that error.
type tempIndex struct {
	Store
	ctx      context.Context
	folder   string // holds the index alone
	borrowed []string
	err      error
}

// open returns an empty index, in which the files of those snapshots can be read.
func (s Store) open(ctx context.Context, snapshots ...Snapshot) *tempIndex {
	w := &tempIndex{Store: s, ctx: ctx, folder: filepath.Join(s.Dir, "index"+rand.Text()[:8])}
	w.err = cmp.Or(os.MkdirAll(filepath.Join(s.Dir, "objects"), 0o700), os.Mkdir(w.folder, 0o700))
	for _, snapshot := range snapshots {
		w.borrowed = append(w.borrowed, snapshot.Borrowed...)
	}
	return w
}

func (w *tempIndex) file() string { return filepath.Join(w.folder, "index") }

func (w *tempIndex) fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *tempIndex) git(input string, args ...string) (out string) {
	quoted := slices.Clone(w.borrowed)
	for i, dir := range quoted {
		quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(dir) + `"`
	}
	repo := *w.Repo
	repo.env = append(slices.Clip(repo.env),
		"GIT_INDEX_FILE="+w.file(),
		"GIT_OBJECT_DIRECTORY="+filepath.Join(w.Dir, "objects"),
		"GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(quoted, string(os.PathListSeparator)))
	if w.err == nil {
		out, w.err = repo.run(w.ctx, input, args...)
	}
	return out
}

// update gives update-index a list to read, if that is not empty.
func (w *tempIndex) update(entries []string, flags ...string) {
	if len(entries) > 0 {
		w.git(strings.Join(entries, "\x00")+"\x00", append([]string{"update-index", "-z"}, flags...)...)
	}
}

// graft puts a nested repository's files where git would keep only its commit
// id, which says nothing of uncommitted work.
func (w *tempIndex) graft(path string, take func(Store) (Snapshot, error)) {
	dir := filepath.Join(w.Repo.Root, path)
	inner, err := OpenAs(w.ctx, w.Repo.program, dir, w.Repo.env)
	if errors.Is(err, ErrNotRepository) || errors.Is(err, fs.ErrNotExist) || err == nil && inner.Root != dir {
		return // no repository is checked out there
	}
	if w.depth == maxNesting {
		err = fmt.Errorf("%s: the nesting of repositories is %w", dir, bounded.ErrTooLarge)
	}
	if w.fail(err); w.err == nil {
		snapshot, err := take(Store{inner, w.Dir, w.depth + 1})
		w.borrowed, w.err = append(w.borrowed, snapshot.Borrowed...), err
		w.git("", "read-tree", "--prefix="+path+"/", snapshot.Tree)
	}
}

func (w *tempIndex) close() error {
	_ = os.RemoveAll(w.folder)
	return w.err
}

// finish makes a snapshot of what the index holds.
func (w *tempIndex) finish() (Snapshot, error) {
	// A partial clone lacks the files outside its sparse checkout.
	tree := w.git("", "write-tree", "--missing-ok")
	return Snapshot{Tree: strings.TrimSpace(tree), Borrowed: w.borrowed}, w.close()
}

// export writes what the index holds under dir, which it creates.
func (w *tempIndex) export(dir string) error {
	dir, err := filepath.Abs(dir)
	w.fail(cmp.Or(err, os.MkdirAll(dir, 0o700)))
	w.git("", "checkout-index", "--all", "--prefix="+filepath.ToSlash(dir)+"/")
	return w.close()
}
