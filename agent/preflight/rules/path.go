package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"jevctl/agent/preflight/shell"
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// resolve returns where a path of the action leads.
func (in *inspection) resolve(spelled string) (path string, ok bool) {
	if in.paths++; in.paths > maxPaths || in.ctx.Err() != nil {
		in.find(Unreadable, "the action names more paths than could be checked")
		return "", false
	}
	path, ok = realpath.Resolve(absolute(in.cwd, spelled))
	// On Windows "\x" and "C:x" are neither absolute nor relative to cwd.
	rooted := spelled != "" && !filepath.IsAbs(spelled) && (os.IsPathSeparator(spelled[0]) || filepath.VolumeName(spelled) != "")
	if !ok || spelled == "" || rooted || len(path) > maxPathBytes {
		in.find(Unreadable, "%q leads nowhere certain", spelled)
		return "", false
	}
	return path, true
}

// protected reports whether a resolved path is protected, by a name in it or by its place.
func (in *inspection) protected(path string) bool {
	return slices.ContainsFunc(steps(path), protectedName) || withinAny(path, in.guarded)
}

// withinAny reports whether a path could be in one of the folders, which must be folded.
func withinAny(path string, folders []string) bool {
	path = fold(path)
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path, folder) && realpath.Within(path, folder) })
}

// fold spells a path in one way for all that a disk may take for the same: letter case, and composed accents.
func fold(path string) string { return norm.NFC.String(strings.ToLower(strings.ToUpper(path))) }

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

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// passesThrough reports whether the kernel, on its way along an absolute path and its links,
// would come to a place that matches. A path that leads nowhere counts as a match.
func passesThrough(path string, matches func(string) bool) (found bool) {
	_, ok := realpath.Follow(path, func(step string) { found = found || matches(step) })
	return found || !ok
}

// expand returns the paths that the shell makes of an argument, and none for one that is not a path.
func (in *inspection) expand(arg shell.Arg) []string {
	if !arg.Role.IsPath() {
		return nil
	}
	if arg.Home {
		if in.places.Home == "" {
			in.find(Unreadable, "the home folder is unknown")
		}
		arg.Text = in.places.Home + arg.Text[1:]
	}
	if arg.Glob {
		return in.glob(arg.Text)
	}
	return []string{arg.Text}
}

// glob returns all that a pattern could match under any of the user's shell
// options, so it ignores letter case and includes hidden files. A pattern that
// may match nothing also stays as it is, and git would then match it in every folder.
func (in *inspection) glob(pattern string) []string {
	matches := []string{""}
	for step := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(step, "/")
		var next []string
		for _, prefix := range matches {
			if !strings.Contains(name, "*") {
				if exists(absolute(in.cwd, prefix+step)) {
					next = append(next, prefix+step)
				}
				continue
			}
			entries := in.list(absolute(in.cwd, prefix))
			if strings.HasPrefix(name, ".") {
				entries = append([]string{".", ".."}, entries...)
			}
			for _, entry := range entries {
				if ok, _ := filepath.Match(strings.ToLower(name), strings.ToLower(entry)); ok {
					next = append(next, prefix+entry+step[len(name):])
				}
			}
			if len(next) > maxPaths {
				in.find(Unreadable, "%q matches more than %d paths", pattern, maxPaths)
				return []string{pattern}
			}
		}
		matches = next
	}
	certain := false
	for _, path := range matches {
		sameCase, _ := filepath.Match(pattern, path)
		certain = certain || sameCase && strings.Count("/"+path, "/.") == strings.Count("/"+pattern, "/.")
		if strings.HasPrefix(path, "-") {
			in.find(Unreadable, "%q matches a name that reads as an option", pattern)
		}
	}
	if !certain {
		matches = append(matches, pattern)
	}
	return matches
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
