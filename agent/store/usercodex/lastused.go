package usercodex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/store/home"
	"jevctl/agent/util/process"
	"jevctl/agent/util/realpath"
)

const (
	lastUsedVersion = 1
	// maxLastUsed leaves room for the CLI, the desktop app and two editors.
	maxLastUsed = 4
)

type lastUsedFile struct {
	SchemaVersion int `json:"schema_version"`
	// Programs have run our hook, the latest first.
	Programs []string `json:"programs"`
}

// LastUsedPath is the file in which [RememberParent] keeps its list.
func LastUsedPath(h home.Home) string { return h.Path("codex.json") }

func lastUsed(h home.Home) []string {
	var file lastUsedFile
	if home.ReadJSON(LastUsedPath(h), &file, &file.SchemaVersion, lastUsedVersion) != nil {
		return nil
	}
	return file.Programs
}

// RememberParent notes the Codex that started this hook for a thread in dir, so that
// the agent and the commands use it too, unless the coding agent could replace it.
func RememberParent(h home.Home, dir string) error { return remember(h, parent(), dir) }

func remember(h home.Home, path, dir string) error {
	known := lastUsed(h)
	if path == "" || slices.Index(known, path) == 0 || Writable(h).With(realpath.Project(dir)).Holds(path) {
		return nil
	}
	if _, err := os.Stat(h.Manifest()); err != nil {
		return nil // a hook in a thread that outlives `rollback --purge` must not bring the home back
	}
	known = slices.Insert(slices.DeleteFunc(known, func(other string) bool { return other == path }), 0, path)
	return home.WriteJSON(LastUsedPath(h), lastUsedFile{lastUsedVersion, known[:min(len(known), maxLastUsed)]})
}

// parent returns the Codex that started this process, or "". A shell or two may stand between them.
func parent() string {
	for _, pid := range process.Ancestors(os.Getpid()) {
		if path := process.Path(pid); filepath.IsAbs(path) && isCodexName(filepath.Base(path)) {
			return path
		}
	}
	return ""
}

// isCodexName accepts the CLI's names in a package, in Nix and in a release's archive.
func isCodexName(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".exe")
	return name == "codex" || name == ".codex-wrapped" || strings.HasPrefix(name, "codex-x86_64-") || strings.HasPrefix(name, "codex-aarch64-")
}
