// Package usercodex finds the user's Codex program and reads its config.
//
// The agent, the hook and the commands all search in one order, so they agree on
// which Codex is meant. Only files in our home and the user's own environment can
// name a program: nothing that arrives over the socket does.
package usercodex

import (
	"fmt"
	"io/fs"
	"iter"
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
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
)

// InstallStep is the next step when there is no Codex that runs.
const InstallStep = "install Codex, or name its program with `jevctl config set codex.program PATH`"

// Find returns the user's Codex for a command: the one that codex.program names, or else
// one that has lately run our hook, the one recorded at install, one on the PATH, or the copy
// of a version manager, an editor or the desktop app. If there is none, its Path is empty,
// and running it fails with [cli.ErrNotFound].
func Find(h home.Home) cli.Codex { return first(h, search(h, os.Getenv("PATH"))) }

// ForAgent is [Find] with only the PATH recorded at install. A hook may have started the
// agent, with a project's folders on its PATH.
func ForAgent(h home.Home) cli.Codex { return first(h, All(h)) }

// All lists every Codex that [ForAgent] would consider, likeliest first.
func All(h home.Home) iter.Seq[cli.Codex] { return search(h, "") }

func search(h home.Home, ownPath string) iter.Seq[cli.Codex] {
	recorded := recordedAtInstall(h)
	folders := slices.Concat(filepath.SplitList(recorded.Path), filepath.SplitList(ownPath))
	likely := slices.Concat([]string{named(h)}, lastUsed(h), []string{recorded.Program}, inFolders(folders))
	return runnable(h, likely, folders, func(string) bool { return true })
}

// InShell is [Find], but prefers the program that typing `codex` would start.
func InShell(h home.Home) cli.Codex {
	if _, ok := program(named(h)); !ok {
		if path, ok := program("codex"); ok {
			return cli.Codex{Path: path, SearchPath: os.Getenv("PATH"), Home: h.Codex}
		}
	}
	return Find(h)
}

// ForProject is [Find] for work on the project in dir. In a hook it prefers the Codex
// that started the hook. The coding agent can write in the project, so neither Codex nor
// the Node that its launcher needs is taken from there, unless the user chose that Codex.
func ForProject(h home.Home, dir string) cli.Codex {
	recorded, path := recordedAtInstall(h), realpath.SearchOutside(os.Getenv("PATH"), dir)
	chosen := []string{named(h), recorded.Program}
	likely := slices.Concat([]string{chosen[0], parent()}, lastUsed(h), chosen[1:], inFolders(path))
	return first(h, runnable(h, likely, slices.Concat(path, realpath.SearchOutside(recorded.Path, dir)), func(candidate string) bool {
		return slices.Contains(chosen, candidate) || outsideProject(candidate, dir)
	}))
}

func outsideProject(program, dir string) bool {
	target, _ := realpath.Resolve(program)
	return len(realpath.SearchOutside(filepath.Dir(program), dir)) > 0 && len(realpath.SearchOutside(filepath.Dir(target), dir)) > 0
}

func first(h home.Home, all iter.Seq[cli.Codex]) cli.Codex {
	for codex := range all {
		return codex
	}
	return cli.Codex{Home: h.Codex}
}

// runnable yields each allowed program among likely and then among the usual places.
func runnable(h home.Home, likely, searchPath []string, allowed func(string) bool) iter.Seq[cli.Codex] {
	return func(yield func(cli.Codex) bool) {
		seen := map[string]bool{}
		for _, candidates := range []func() []string{func() []string { return likely }, usualPlaces} {
			for _, candidate := range candidates() {
				path, ok := program(candidate)
				if !ok || seen[path] || !allowed(candidate) {
					continue
				}
				seen[path] = true
				// A version manager keeps Node beside the launcher.
				folders := append(slices.Clone(searchPath), filepath.Dir(candidate))
				if !yield(cli.Codex{Path: path, SearchPath: strings.Join(folders, string(os.PathListSeparator)), Home: h.Codex}) {
					return
				}
			}
		}
	}
}

// program returns the absolute path of the file to run for a candidate, if there is one.
func program(candidate string) (string, bool) {
	path, err := exec.LookPath(candidate)
	if err == nil && isBatchFile(path) {
		path, err = exec.LookPath(behindBatchFile(path))
	}
	return path, err == nil && filepath.IsAbs(path)
}

func named(h home.Home) string {
	settings, _ := config.Load(h.Config()) // an unusable file names none
	return realpath.ExpandHome(settings.Codex.Program)
}

// CheckNamed returns nil unless codex.program names something that cannot be run.
func CheckNamed(c config.Codex) error {
	if _, ok := program(realpath.ExpandHome(c.Program)); ok || c.Program == "" {
		return nil
	}
	return hint.With(fmt.Errorf("codex.program is %q, which is not a program", c.Program),
		"name Codex's own file, or let jevctl find it with `jevctl config set codex.program ''`")
}

func recordedAtInstall(h home.Home) home.Codex {
	m, _ := h.ReadManifest() // before an install there is none
	return m.Codex
}

func inFolders(folders []string) (candidates []string) {
	for _, folder := range folders {
		if filepath.IsAbs(folder) {
			candidates = append(candidates, filepath.Join(folder, "codex"))
		}
	}
	return candidates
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
			for _, match := range matches {
				places = append(places, filepath.Join(user, match))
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
