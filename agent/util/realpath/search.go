package realpath

import (
	"os"
	"path/filepath"
	"slices"
)

// Project returns the nearest git work tree that holds dir, or else dir itself,
// with links resolved. It reads nothing of the repository.
func Project(dir string) string {
	dir, _ = filepath.Abs(dir)
	dir, _ = Resolve(dir)
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// SearchOutside returns the folders of a PATH that lie outside dir's [Project].
// A project's own folder on the PATH, such as an active .venv/bin, is the coding
// agent's to write, so nothing that we run unsandboxed may come from there.
func SearchOutside(path, dir string) []string {
	project := Project(dir)
	return slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool {
		resolved, ok := Resolve(folder)
		return !ok || WithinFold(resolved, project) || WithinFold(filepath.Clean(folder), project)
	})
}
