package home

import (
	"cmp"

	"jevctl/agent/codex/cli"
)

// CLI runs the Codex that the install recorded, for this home.
func (h Home) CLI(m Manifest) cli.Codex {
	return cli.Codex{Path: cmp.Or(m.Codex.Program, "codex"), SearchPath: m.Codex.Path, Home: h.Codex}
}
