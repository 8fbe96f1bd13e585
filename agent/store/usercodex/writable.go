package usercodex

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
)

// writable is the folders that the coding agent can write. We run Codex outside its
// sandbox, so neither Codex nor the Node that its launcher needs may come from one.
type writable []string

// writableFolders returns the temporary folders, those that Codex's config names as projects
// or as writable, and the project in dir if that is not empty.
func writableFolders(h home.Home, dir string) (w writable) {
	config, _ := ReadConfig(h) // Codex does not start with one that cannot be read
	user, _ := realpath.Resolve(realpath.ExpandHome("~"))
	own, _ := realpath.Resolve(h.Codex)
	for _, folder := range slices.AppendSeq(append(config.WritableRoots, os.TempDir(), "/tmp"), maps.Keys(config.ProjectTrust)) {
		// Many have once started Codex in their home. That must not rule out all of their programs for ever.
		if folder, ok := realpath.Resolve(realpath.ExpandHome(folder)); ok && !realpath.Within(user, folder) && !realpath.Within(own, folder) {
			w = append(w, folder)
		}
	}
	if dir != "" {
		w = append(w, realpath.Project(dir))
	}
	return w
}

// holds reports whether path, the folder that it is in, or what it links to can be written.
// So can a relative path, which depends on where we are started.
func (w writable) holds(path string) bool {
	target, ok := realpath.Resolve(path)
	parent, _ := realpath.Resolve(filepath.Dir(path))
	return !ok || slices.ContainsFunc(w, func(folder string) bool {
		return realpath.WithinFold(target, folder) || realpath.WithinFold(parent, folder) || realpath.WithinFold(filepath.Clean(path), folder)
	})
}

// outside returns the other folders of a PATH.
func (w writable) outside(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), w.holds)
}
