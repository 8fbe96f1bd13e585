package place

import (
	"os"
	"path/filepath"
	"slices"
)

// SearchOutside returns the folders of a PATH that lie outside the project
// around dir: dir itself and the nearest work tree that holds it. A project's
// own folder on the PATH, such as an active .venv/bin, is the coding agent's to
// write, so nothing that we run unsandboxed may come from there.
func SearchOutside(path, dir string) []string {
	project, _ := filepath.Abs(dir)
	project, _ = Resolve(project)
	for at := project; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			project = at
			break
		}
	}
	return slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool {
		resolved, ok := Resolve(folder)
		return !ok || WithinFold(resolved, project) || WithinFold(filepath.Clean(folder), project)
	})
}
