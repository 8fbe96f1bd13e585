package usercodex

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/store/home"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/realpath"
)

// Folders are those that the coding agent can write, or could. We run Codex outside its
// sandbox, so neither Codex nor the Node that its launcher needs may come from one.
type Folders []string

// Writable returns the temporary folders, those that Codex's config names as projects
// or as writable, and those that [RememberWritable] has noted.
func Writable(h home.Home) (w Folders) {
	config, _ := ReadConfig(h) // Codex does not start with one that cannot be read
	user, _ := realpath.Resolve(realpath.ExpandHome("~"))
	own, _ := realpath.Resolve(h.Codex)
	for _, folder := range slices.Concat(config.WritableRoots, slices.Collect(maps.Keys(config.ProjectTrust)), noted(h), []string{os.TempDir(), "/tmp"}) {
		// Many have once started Codex in their home. That must not rule out all of their programs for ever.
		if folder, ok := realpath.Resolve(realpath.ExpandHome(folder)); ok && !realpath.Within(user, folder) && !realpath.Within(own, folder) {
			w = append(w, folder)
		}
	}
	return w
}

// notedFile has a folder on each line. It only grows, so hooks that run at once lose nothing.
const notedFile = "writable-folders.txt"

func noted(h home.Home) []string {
	text, _ := os.ReadFile(h.Path(notedFile)) // absent until a hook has run
	return strings.FieldsFunc(bom.Trim(string(text)), func(r rune) bool { return r == '\n' || r == '\r' })
}

// RememberWritable notes the folders that a thread can write. Only its history names those
// of --add-dir or of a profile, and what it leaves there outlasts it.
func RememberWritable(h home.Home, folders []string) error {
	known := noted(h)
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return slices.Contains(known, folder) })
	if len(folders) == 0 {
		return nil
	}
	file, err := os.OpenFile(h.Path(notedFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if errors.Is(err, os.ErrNotExist) {
		return nil // the thread has outlived `rollback --purge`
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(folders, "\n") + "\n")
	return errors.Join(err, file.Close())
}

// Holds reports whether path, the folder that it is in, or what it links to can be written.
// So can a relative path, which depends on where we are started.
func (w Folders) Holds(path string) bool {
	target, ok := realpath.Resolve(path)
	parent, _ := realpath.Resolve(filepath.Dir(path))
	return !ok || slices.ContainsFunc(w, func(folder string) bool {
		return realpath.WithinFold(target, folder) || realpath.WithinFold(parent, folder) || realpath.WithinFold(filepath.Clean(path), folder)
	})
}

// outside returns the other folders of a PATH.
func (w Folders) outside(path string) []string {
	return slices.DeleteFunc(filepath.SplitList(path), w.Holds)
}
