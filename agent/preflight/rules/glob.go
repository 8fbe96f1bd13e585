package rules

import (
	"os"
	"path/filepath"
	"strings"

	"jevctl/agent/preflight/shell"
)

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
	for _, match := range matches {
		sameCase, _ := filepath.Match(pattern, match)
		certain = certain || sameCase && strings.Count("/"+match, "/.") == strings.Count("/"+pattern, "/.")
		if strings.HasPrefix(match, "-") {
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
