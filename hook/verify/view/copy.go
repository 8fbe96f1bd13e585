package view

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"jevctl/agent/store/home"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/realpath"
)

const (
	// maxFile is the largest file that is copied. A larger one is linked, and so is read-only.
	maxFile = 256 << 20
	maxCopy = 16 << 30
)

// refreshCopy makes the copy equal to the project, writing only the files whose time, size or mode differs.
func (v *View) refreshCopy(ctx context.Context) error {
	err := v.copyAll(ctx)
	if err != nil && ctx.Err() == nil {
		// A check may have locked us out of a folder, and a copy that is too large is of no use.
		if removed := home.RemoveAll(filepath.Dir(v.Root)); removed == nil && !errors.Is(err, bounded.ErrTooLarge) {
			return v.copyAll(ctx)
		}
	}
	return err
}

func (v *View) copyAll(ctx context.Context) error {
	if err := os.MkdirAll(v.Root, 0o700); err != nil {
		return err
	}
	v.linkNeighbours()
	to, err := os.OpenRoot(v.Root)
	if err != nil {
		return err
	}
	c := copier{View: v, ctx: ctx}
	c.own, _ = realpath.Resolve(filepath.Dir(v.Dir))
	c.workers.SetLimit(2 * runtime.NumCPU())
	return errors.Join(c.folder(v.project, to), c.workers.Wait())
}

// linkNeighbours makes a path such as ../library lead from the copy to where it does from the project.
func (v *View) linkNeighbours() {
	beside, above := filepath.Dir(v.Root), filepath.Dir(v.project)
	old, _ := os.ReadDir(beside)
	for _, entry := range old {
		if entry.Type() == fs.ModeSymlink {
			_ = os.Remove(filepath.Join(beside, entry.Name()))
		}
	}
	entries, _ := os.ReadDir(above)
	for _, entry := range entries[:min(len(entries), 1000)] {
		_ = os.Symlink(v.Relocate(filepath.Join(above, entry.Name())), filepath.Join(beside, entry.Name())) // Windows may not allow it
	}
}

// Relocate moves an absolute path in the project into the view.
func (v *View) Relocate(path string) string {
	if realpath.Within(path, v.project) {
		return v.Root + path[len(v.project):]
	}
	return path
}

// Originals lists the project's own files for some edits to a copy. A check that reads one, as through
// an environment outside the project, misses the edit, so they are to be closed to it.
func (v *View) Originals(edits Edits) (files []string) {
	const most = 200 // they go on a command line
	// Windows would close a file by changing its permissions.
	if v.InPlace() || runtime.GOOS == "windows" {
		return nil
	}
	for path := range edits {
		file := filepath.Join(v.project, path)
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() && len(files) < most {
			files = append(files, file)
		}
	}
	return files
}

type copier struct {
	*View
	ctx     context.Context
	own     string // the folder of the views, which may itself be in the project
	workers errgroup.Group
	size    atomic.Int64
}

// folder updates the copy of one folder, and closes it.
func (c *copier) folder(from string, to *os.Root) error {
	defer to.Close()
	have, err := list(to.Open("."))
	if err = errors.Join(err, c.ctx.Err()); err != nil {
		return err
	}
	want, _ := list(os.Open(from)) // what the user cannot read, no check can
	if want["Cargo.toml"] != nil {
		// Cargo's output can be many gigabytes, so the copy keeps its own.
		delete(want, "target")
		delete(have, "target")
	}
	// A worktree may link to another's packages, among which tools keep files of their own.
	if from == c.project && want["node_modules"] != nil {
		if info, err := os.Stat(filepath.Join(from, "node_modules")); err == nil {
			want["node_modules"] = info
		}
	}
	for name := range have {
		if want[name] == nil {
			err = errors.Join(err, to.RemoveAll(name))
		}
	}
	for name, info := range want {
		if source := filepath.Join(from, name); err == nil && source != c.own {
			err = c.entry(source, info, to, have[name])
		}
	}
	return err
}

func list(folder *os.File, err error) (map[string]fs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	infos, err := folder.Readdir(0)
	named := make(map[string]fs.FileInfo, len(infos))
	for _, info := range infos {
		named[info.Name()] = info
	}
	return named, err
}

func (c *copier) entry(source string, info fs.FileInfo, to *os.Root, old fs.FileInfo) error {
	name, mode := info.Name(), info.Mode()
	copied := mode.IsRegular() && info.Size() <= maxFile
	if copied && c.size.Add(info.Size()) > maxCopy {
		return fmt.Errorf("%s is %w to copy for the checks (over %d GiB)", c.project, bounded.ErrTooLarge, maxCopy>>30)
	}
	folder := mode.IsDir() && name != ".git"
	switch {
	case old == nil:
	case folder && old.IsDir():
		return c.descend(source, to)
	case copied && name != ".git" && mode == old.Mode() && info.ModTime().Equal(old.ModTime()) && (info.Size() == old.Size() || namesProject(source)):
		return nil
	default:
		if err := to.RemoveAll(name); err != nil {
			return err
		}
	}
	switch {
	case name == ".git":
		// The copy reads the repository in place, and cannot write it.
		target, _ := realpath.GitPointer(source)
		return to.WriteFile(name, []byte("gitdir: "+cmp.Or(target, source)+"\n"), 0o600)
	case folder:
		if err := to.Mkdir(name, mode.Perm()|0o700); err != nil {
			return err
		}
		return c.descend(source, to)
	case copied:
		return c.file(source, info, to)
	case mode.IsRegular():
		return link(to, source, name)
	}
	if target, err := os.Readlink(source); err == nil {
		return link(to, c.linkTarget(filepath.Dir(source), target), name)
	}
	return nil // a socket, a pipe or a device
}

// linkTarget returns where the copy of a link in dir must lead: into the copy if the
// link leads into the project, by whatever path, and otherwise to the same place.
func (c *copier) linkTarget(dir, target string) string {
	if !filepath.IsAbs(target) {
		if realpath.Within(filepath.Join(dir, target), c.project) {
			return target
		}
		target = filepath.Join(dir, target)
	}
	if resolved, _ := realpath.Resolve(target); realpath.Within(resolved, c.project) {
		target = resolved
	}
	return c.Relocate(target)
}

func (c *copier) descend(source string, to *os.Root) error {
	inner, err := to.OpenRoot(filepath.Base(source))
	if err != nil {
		return err
	}
	if work := func() error { return c.folder(source, inner) }; !c.workers.TryGo(work) {
		return work()
	}
	return nil
}

func (c *copier) file(source string, info fs.FileInfo, to *os.Root) error {
	file, err := os.Open(source)
	if err != nil {
		return nil // it is gone, or closed to the user
	}
	defer file.Close()
	var content io.Reader = file
	if namesProject(source) && info.Size() < 1<<20 {
		text, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		if !bytes.Contains(text, []byte{0}) {
			escaped := strings.NewReplacer(`\`, `\\`).Replace // as in a Python string
			text = []byte(strings.NewReplacer(c.project, c.Root, escaped(c.project), escaped(c.Root)).Replace(string(text)))
		}
		content = bytes.NewReader(text)
	}
	return create(to, info.Name(), content, info.Mode(), info.ModTime())
}

// namesProject picks the files in which installers write the project's absolute path.
// Left as they are, they would have a check run the project's code and not the copy's.
func namesProject(path string) bool {
	folder, name := filepath.Split(filepath.ToSlash(path))
	return strings.HasSuffix(folder, "venv/bin/") || strings.HasSuffix(folder, "/node_modules/.bin/") || strings.HasSuffix(folder, "/site-packages/") &&
		(strings.HasSuffix(name, ".pth") || strings.HasSuffix(name, ".egg-link") || strings.Contains(name, "editable"))
}
