package verify

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/bom"
	"jevctl/hook/verify/view"
)

// A tree is the work tree at root, as it is or with some edits.
type tree struct {
	root  string
	edits view.Edits
}

// A project is a folder of a tree. The coding agent may have written any of its files.
type project struct {
	tree
	dir string
}

// path says where on the disk one of its files is, and is "" for one that an edit removes.
func (p project) path(name string) string {
	if edited, ok := p.edits[path.Join(p.dir, filepath.ToSlash(name))]; ok {
		return edited
	}
	return filepath.Join(p.root, p.dir, name)
}

// above returns the nearest folder that fits, from p's own up to the root, or "".
func (p project) above(fits func(project) bool) string {
	for ; !fits(p); p.dir = path.Dir(p.dir) {
		if p.dir == "." {
			return ""
		}
	}
	return p.dir
}

func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(p.path(name))
		return err == nil
	})
}

// read joins the starts of the named regular files. Opening a pipe would hang.
func (p project) read(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		file := p.path(name)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if f, err := os.Open(file); err == nil {
			data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
			_ = f.Close()
			text.WriteString(bom.Trim(string(data)) + "\n")
		}
	}
	return text.String()
}
