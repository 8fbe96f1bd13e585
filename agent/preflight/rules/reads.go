package rules

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/realpath"
)

// checkReads checks all that a program of the read class would open.
func (e *escalation) checkReads(call shell.Call) {
	for _, arg := range call.Args {
		if arg.Role == shell.Folder {
			continue
		}
		for _, spelled := range e.expand(arg) {
			if path, ok := e.readable(spelled); ok && arg.Role != shell.Name && arg.Role != shell.File {
				e.walk(path, arg.Role, map[string]bool{})
			}
		}
	}
}

// readable resolves a path that the command names, and checks that it may be read.
func (e *escalation) readable(spelled string) (string, bool) {
	path, ok := e.resolve(spelled)
	if !ok {
		return "", false
	}
	if e.protected(path) || withinAny(path, e.private) || passesThrough(absolute(e.cwd, spelled), func(step string) bool {
		return protectedName(filepath.Base(step)) || e.offLimits(step)
	}) {
		e.find(Protected, "%q is protected, or the sandbox may not read it", spelled)
		return "", false
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		e.find(Unreadable, "%q is a special file", path)
		return "", false
	}
	return path, true
}

// offLimits reports whether the sandbox may not read a resolved path, or we cannot tell what it is. /proc holds
// every process's environment, and the last five show the whole disk again under other names on macOS and WSL.
func (e *escalation) offLimits(path string) bool {
	return withinAny(path, []string{"/proc", "/sys", "/dev", "/run", "/system/volumes", "/.vol", "/.nofollow", "/.resolve", "/mnt/wslg"}) ||
		withinAny(path, e.denied) || slices.ContainsFunc(e.denied, func(denied string) bool {
		matches, err := doublestar.Match(denied+"/**", fold(path))
		return matches || err != nil
	})
}

// walk objects if a search of a folder could reach a secret or a read-denied path. It follows every
// link and reads no ignore rule, so it sees at least what the program would.
func (e *escalation) walk(folder string, role shell.Role, seen map[string]bool) {
	if seen[folder] || !isFolder(folder) {
		return
	}
	seen[folder] = true
	entries, _ := os.ReadDir(folder) // nor could the program read it
	if e.walked += len(entries); e.walked > maxWalked || len(folder) > maxPathBytes || e.ctx.Err() != nil {
		e.find(Unreadable, "the search reaches more files, or deeper ones, than could be checked")
	}
	for _, entry := range entries {
		if len(e.Findings) > 0 {
			return
		}
		name := entry.Name()
		path := filepath.Join(folder, name)
		private, offLimits := privateName(name), e.offLimits(path)
		if entry.Type() == fs.ModeSymlink {
			offLimits = passesThrough(path, e.offLimits)
			path, _ = realpath.Resolve(path)
			private = private || slices.ContainsFunc(steps(path), privateName)
		}
		switch {
		case offLimits:
			e.find(Protected, "the search reaches %q, which the sandbox may not read", filepath.Join(folder, name))
		case role == shell.SearchVisible && name[0] == '.' && !e.unhidden(folder, name):
		case role == shell.Tree && (entry.Type().IsRegular() || name == ".git" && entry.IsDir() && len(e.denied) == 0):
			// A listing shows only that a file is there, and git's own files have no telling names.
		case private || withinAny(path, e.private):
			e.find(Protected, "the search reaches %q, which is protected", path)
		case !entry.Type().IsRegular():
			e.walk(path, role, seen)
		}
	}
}

// unhidden reports whether an ignore file could bring a hidden name into rg's search, as the line "!.env" does.
func (e *escalation) unhidden(folder, name string) bool {
	files := []string{filepath.Join(e.places.Home, ".config/git/ignore")}
	for at := folder; at != filepath.Dir(at); at = filepath.Dir(at) {
		files = append(files, under(at, ".gitignore .ignore .rgignore .git/info/exclude")...)
	}
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() || info.Size() > 1<<20 {
			return true
		}
		data, _ := os.ReadFile(file) // nor could rg read it
		for line := range strings.Lines(string(data)) {
			if _, rule, ok := strings.Cut(line, "!"); ok && line[0] != '#' {
				matches, err := filepath.Match(filepath.Base(strings.TrimSpace(rule)), name)
				if matches || err != nil || strings.ContainsAny(rule, `{[\`) {
					return true
				}
			}
		}
	}
	return false
}
