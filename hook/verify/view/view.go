// Package view gives checks a private view of a project: all of its files, ignored
// ones included, in a place where no write reaches the user's own.
//
// On Linux the view is an overlay that only the checks see, mounted at the project's
// own path, and costs nothing however large the project is. Where that is not allowed,
// and on other systems, it is a copy that is kept between runs and brought up to date.
//
// Checks write in a view, so nothing here follows a link that it finds there.
package view

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/store/home"
)

// A View belongs to one verification at a time.
type View struct {
	// Root is where a check finds the project.
	Root string
	// Dir holds the view. The caller may keep files of its own there.
	Dir string

	project string
	// written is the folder that holds what was written in the project's view.
	written string
	// overlaid are the folders under an overlay, the project first. A copy has none.
	overlaid []string
	lock     *flock.Flock
}

// Open takes a view of project that no other process is using, kept under cache.
// It is a copy unless [View.Overlay] succeeds, and is empty until [View.Reset].
func Open(cache, project string) (*View, error) {
	for i := 0; ; i++ {
		dir := filepath.Join(cache, strconv.Itoa(i))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		free, err := lock.TryLock()
		if err != nil {
			return nil, err
		}
		if free {
			root := filepath.Join(dir, "copy", "project")
			return &View{Root: root, written: root, Dir: dir, project: project, lock: lock}, nil
		}
	}
}

// Close gives the view up.
func (v *View) Close() error { return errors.Join(home.RemoveAll(v.layers()), v.lock.Close()) }

// InPlace reports whether checks see the project at its own path.
func (v *View) InPlace() bool { return len(v.overlaid) > 0 }

// Writable lists the folders in which a command of the view may safely write.
func (v *View) Writable() []string {
	if !v.InPlace() {
		return []string{v.Root}
	}
	// Codex keeps a .git read-only unless it is named.
	gitDir := filepath.Join(v.Root, ".git")
	if info, err := os.Lstat(gitDir); err == nil && info.IsDir() {
		return append([]string{gitDir}, v.overlaid...)
	}
	return v.overlaid
}

func (v *View) layers() string { return filepath.Join(v.Dir, "layers") }

// layer is the folder that takes the writes to one overlaid folder.
func layer(layers string, i int) string { return filepath.Join(layers, strconv.Itoa(i)) }

// Modified returns when a file was last written in the view, or an earlier time if it was not.
func (v *View) Modified(path string) (when time.Time) {
	if info, err := os.Lstat(filepath.Join(v.written, path)); err == nil {
		when = info.ModTime()
	}
	return when
}

// Edits say how a view differs from the project. Each key is a path from the project's
// top, and its value the file to put there, or "" for none.
type Edits map[string]string

// Reset undoes all that checks wrote, and applies the edits. Edited files are newer
// than anything that was built, so that build tools notice them.
func (v *View) Reset(ctx context.Context, edits Edits) error {
	err := v.clearLayers()
	if !v.InPlace() {
		err = v.refreshCopy(ctx)
	}
	if err != nil {
		return err
	}
	top, err := os.OpenRoot(v.written)
	if err != nil {
		return err
	}
	defer top.Close()
	// Removals go first, since a file may take the place of a folder, or the reverse.
	for _, removing := range []bool{true, false} {
		for path, source := range edits {
			if removing == (source == "") {
				err = errors.Join(err, v.edit(top, filepath.FromSlash(path), source))
			}
		}
	}
	return err
}

func (v *View) edit(top *os.Root, path, source string) error {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := top.Lstat(dir); err == nil && !info.IsDir() {
			_ = top.Remove(dir) // the mark that hides a file of that name
		}
	}
	if err := errors.Join(top.MkdirAll(filepath.Dir(path), 0o755), top.RemoveAll(path)); err != nil {
		return err
	}
	if source == "" {
		return v.hide(path)
	}
	if target, err := os.Readlink(source); err == nil {
		return top.Symlink(target, path)
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	// Python keeps a source's time in whole seconds.
	return create(top, path, from, info.Mode(), time.Now().Add(time.Second))
}

func create(in *os.Root, name string, content io.Reader, mode fs.FileMode, modified time.Time) error {
	file, err := in.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Chmod(mode.Perm()), file.Close()); err != nil {
		return err
	}
	return in.Chtimes(name, time.Time{}, modified)
}

func (v *View) clearLayers() error {
	err := home.RemoveAll(v.layers())
	for i := range v.overlaid {
		err = errors.Join(err, os.MkdirAll(layer(v.layers(), i), 0o755))
	}
	return err
}
