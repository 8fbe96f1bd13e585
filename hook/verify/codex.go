package verify

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
)

// Codex is the user's Codex, for work on the project in dir. Neither it nor the
// Node that its launcher looks for is taken from inside that project.
func Codex(h home.Home, dir string) cli.Codex {
	folders := realpath.SearchOutside(os.Getenv("PATH"), dir)
	var candidates []string
	for _, folder := range folders {
		candidates = append(candidates, filepath.Join(folder, "codex"))
	}
	// An editor or a desktop app may start its hooks with a stock PATH.
	if manifest, err := h.ReadManifest(); err == nil && manifest.Codex.Program != "" {
		candidates = append(candidates, manifest.Codex.Program)
		folders = append(folders, filepath.Dir(manifest.Codex.Program))
		folders = append(folders, realpath.SearchOutside(manifest.Codex.Path, dir)...)
	}
	codex := cli.Codex{Home: h.Codex, SearchPath: strings.Join(folders, string(os.PathListSeparator))}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			codex.Path = program
			break
		}
	}
	return codex
}
