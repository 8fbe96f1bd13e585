package home

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/codex/cli"
)

// CodexConfig is Codex's own settings file.
func (h Home) CodexConfig() string { return filepath.Join(h.Codex, "config.toml") }

// CLI runs the Codex that the install recorded, for this home.
func (h Home) CLI(m Manifest) cli.Codex {
	return cli.Codex{Path: cmp.Or(m.Codex.Program, "codex"), SearchPath: m.Codex.Path, Home: h.Codex}
}

// PeekCodexConfig fills in the fields of target that Codex's settings give. A file that
// cannot be read gives none: Codex does not start on it, and says why.
func (h Home) PeekCodexConfig(target any) {
	text, _ := os.ReadFile(h.CodexConfig())
	_ = toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), target)
}
