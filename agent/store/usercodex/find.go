// Package usercodex finds the user's Codex program and reads its config.
//
// The agent, the hook and the commands all search in one order, so they agree on
// which Codex is meant. Only files in our home and the user's own environment can
// name a program: nothing that arrives over the socket does, and a program that the
// coding agent could have written is passed over.
package usercodex

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/writable"
)

// InstallStep is the next step when there is no Codex that runs.
const InstallStep = "install Codex, or name its program with `jevctl config set codex.program PATH`"

// Find returns the user's Codex for a command: the one that codex.program names, or else
// one that has lately run our hook, the one recorded at install, one on the PATH, or the copy
// of a version manager, an editor or the desktop app. If there is none, its Path is empty,
// and running it fails with [cli.ErrNotFound].
func Find(h home.Home) cli.Codex {
	// With no other, it is what the user's own shell would run, wherever that lies.
	return append(search(h, Writable(h), "", os.Getenv("PATH")), onPath(h))[0]
}

// All lists every Codex that the agent may run, likeliest first. It searches only the PATH
// recorded at install: a hook may have started the agent, with a project's folders on its PATH.
func All(h home.Home) []cli.Codex { return search(h, Writable(h), "", "") }

// ForAgent is the first of [All], if there is one.
func ForAgent(h home.Home) cli.Codex { return append(All(h), cli.Codex{})[0] }

// ForProject is [Find] for work on the project in dir. In a hook it prefers the Codex that started the hook.
func ForProject(h home.Home, dir string) cli.Codex {
	w, project := Writable(h), realpath.Project(dir)
	found := search(h, w.With(project), parent(), os.Getenv("PATH"))
	if len(found) == 0 && w.Spares(project) {
		found = search(h, w, parent(), os.Getenv("PATH"))
	}
	return append(found, cli.Codex{})[0]
}

// InShell is [Find], but prefers the program that typing `codex` would start.
func InShell(h home.Home) cli.Codex {
	codex, w := onPath(h), Writable(h)
	if codex.Path == "" || w.Holds(codex.Path) || program(named(h)) != "" {
		return Find(h)
	}
	codex.SearchPath = w.SearchPath()
	return codex
}

func onPath(h home.Home) cli.Codex {
	return cli.Codex{Path: program("codex"), SearchPath: os.Getenv("PATH"), Home: h.Codex}
}

// search lists a Codex in a writable folder only if codex.program names it, or if it is
// the one recorded at install and there is no other. The same goes for the Node that starts it.
func search(h home.Home, w writable.Folders, parent, ownPath string) (found []cli.Codex) {
	m, _ := h.ReadManifest() // before an install there is none
	folders := append(w.Outside(m.Codex.Path), w.Outside(ownPath)...)
	add := func(candidate, path string) {
		if path != "" && !slices.ContainsFunc(found, func(c cli.Codex) bool { return c.Path == path }) {
			// A version manager keeps Node beside the launcher.
			searchPath := strings.Join(append(folders, filepath.Dir(candidate)), string(os.PathListSeparator))
			found = append(found, cli.Codex{Path: path, SearchPath: searchPath, Home: h.Codex})
		}
	}
	likely := slices.Concat([]string{parent}, lastUsed(h), []string{m.Codex.Program})
	for _, folder := range folders {
		likely = append(likely, filepath.Join(folder, "codex"))
	}
	chosen := named(h)
	add(chosen, program(chosen))
	for _, candidate := range append(likely, usualPlaces()...) {
		// On Windows the program is not the candidate itself: it has an extension, or lies behind a launcher.
		if path := program(candidate); path != "" && !w.Holds(path) && !w.Holds(candidate) {
			add(candidate, path)
		}
	}
	recorded := program(m.Codex.Program)
	if len(found) == 0 {
		add(m.Codex.Program, recorded)
	}
	if len(found) == 1 && found[0].Path == recorded && lacksNode(found[0]) {
		if folder := nodeFolder(m.Codex.Path); folder != "" {
			found[0].SearchPath += string(os.PathListSeparator) + folder
		}
	}
	return found
}

// lacksNode reports whether codex is a launcher, such as npm's or pnpm's, that would find no Node.
func lacksNode(codex cli.Codex) bool {
	const launcherSize = 4 << 10
	start, _ := bounded.ReadFile(codex.Path, launcherSize) // the start of a longer one comes with an error
	return match.Contains(string(start), "env node", "exec node") && nodeFolder(codex.SearchPath) == ""
}

// nodeFolder returns the first folder of a PATH that has Node, or "".
func nodeFolder(path string) string {
	for _, folder := range filepath.SplitList(path) {
		if program(filepath.Join(folder, "node")) != "" && filepath.IsAbs(folder) {
			return folder
		}
	}
	return ""
}

// program returns the absolute path of the file to run for a candidate, or "".
func program(candidate string) string {
	path, err := exec.LookPath(candidate)
	if err == nil && isBatchFile(path) {
		path, err = exec.LookPath(behindBatchFile(path))
	}
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}

func named(h home.Home) string {
	settings, _ := config.Load(h.Config()) // an unusable file names none
	return realpath.ExpandHome(settings.Codex.Program)
}

// CheckNamed returns nil unless codex.program names something that cannot be run.
func CheckNamed(c config.Codex) error {
	if c.Program == "" || program(realpath.ExpandHome(c.Program)) != "" {
		return nil
	}
	return hint.With(fmt.Errorf("codex.program is %q, which is not a program", c.Program),
		"name Codex's own file, or let jevctl find it with `jevctl config set codex.program ''`")
}

// usualPlaces lists the copies of Codex that are often on no PATH, newest first.
func usualPlaces() []string {
	patterns := []string{
		".nvm/versions/node/*/bin/codex", ".local/share/fnm/node-versions/*/installation/bin/codex", ".volta/bin/codex", ".local/bin/codex",
		"Applications/Codex.app/Contents/Resources/codex", "AppData/Local/OpenAI/Codex/bin/*/codex.exe",
	}
	for _, editor := range []string{".vscode*", ".cursor*", ".windsurf*"} {
		patterns = append(patterns, editor+"/extensions/openai.chatgpt-*/bin/*/codex", editor+"/extensions/openai.chatgpt-*/bin/*/codex.exe")
	}
	var places []string
	if runtime.GOOS == "darwin" {
		places = []string{"/Applications/Codex.app/Contents/Resources/codex", "/Applications/ChatGPT.app/Contents/Resources/codex"}
	}
	if user, err := os.UserHomeDir(); err == nil {
		for _, pattern := range patterns {
			matches, _ := fs.Glob(os.DirFS(user), pattern) // the patterns are valid
			for _, name := range matches {
				places = append(places, filepath.Join(user, name))
			}
		}
	}
	installed := func(path string) time.Time {
		if info, err := os.Lstat(path); err == nil {
			return info.ModTime()
		}
		return time.Time{}
	}
	slices.SortStableFunc(places, func(a, b string) int { return installed(b).Compare(installed(a)) })
	return places
}
