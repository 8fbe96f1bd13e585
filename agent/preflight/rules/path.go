package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// absolute joins without cleaning, since ".." after a link is not what it seems.
func absolute(cwd, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return cwd + string(filepath.Separator) + path
}

func steps(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

// touch checks one path that the action uses, and returns where it leads.
func (in *inspection) touch(spelled string, does access) (path string) {
	if in.paths++; in.paths > maxPaths || in.ctx.Err() != nil {
		in.find(Unreadable, "the action names more paths than could be checked")
		return ""
	}
	full := absolute(in.cwd, spelled)
	path, ok := realpath.Resolve(full)
	// On Windows "\x" and "C:x" are neither absolute nor relative to cwd.
	rooted := spelled != "" && !filepath.IsAbs(spelled) && (os.IsPathSeparator(spelled[0]) || filepath.VolumeName(spelled) != "")
	if !ok || spelled == "" || rooted {
		in.find(Unreadable, "%q leads nowhere certain", spelled)
		return ""
	}
	inside, protected := realpath.Within(path, in.workspace), in.protected(path, does)
	if protected {
		in.find(Protected, "%q is protected", path)
	}
	if !inside {
		in.find(Outside, "%q is outside the workspace", path)
	}
	if protected || !inside || !in.direct(full) {
		return path
	}
	if _, err := os.Lstat(path); does == deletes || does == replaces && !errors.Is(err, fs.ErrNotExist) {
		in.destroy(path)
	}
	return path
}

func (in *inspection) protected(path string, does access) bool {
	holds := func(folder string) bool { return does >= replaces && realpath.WithinFold(folder, path) }
	return holds(in.workspace) || holds(in.home) ||
		slices.ContainsFunc(steps(path), protectedName) ||
		slices.ContainsFunc(in.guarded, func(guarded string) bool { return realpath.WithinFold(path, guarded) || holds(guarded) })
}

// direct reports whether a path enters the workspace at its root, and from there is free
// of links and spelled as on the disk. Otherwise an earlier command could change where it
// leads, or git would be asked about another name than the one that is deleted.
func (in *inspection) direct(full string) bool {
	volume := filepath.VolumeName(full)
	at := volume + string(filepath.Separator)
	for _, step := range steps(full[len(volume):]) {
		next := filepath.Join(at, step)
		if !realpath.Within(at, in.workspace) {
			// rm removes a link and not its target, and /proc shows the command another process than it shows us.
			if at, _ = realpath.Resolve(next); at != in.workspace && realpath.Within(at, in.workspace) || realpath.Within(at, "/proc") {
				in.find(Unreadable, "%q is a link from outside the workspace", next)
				return false
			}
			continue
		}
		if info, err := os.Lstat(next); err == nil && step != "" && step != "." && step != ".." {
			if !info.IsDir() && !info.Mode().IsRegular() || !slices.Contains(in.list(at), step) {
				in.find(Unreadable, "%q is a link, a special file, or spelled otherwise on the disk", next)
				return false
			}
		}
		at = next
	}
	return true
}

// list returns the names in a folder. The shell could not read an unreadable one either.
func (in *inspection) list(folder string) []string {
	names, listed := in.listings[folder]
	if !listed {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		in.listings[folder] = names
	}
	return names
}
