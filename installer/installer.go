// Package installer plans what jevctl changes on a user's machine, and its undoing.
//
// Its functions add steps to a [plan.Plan] and change nothing themselves, so a
// dry run is the very plan that --apply carries out. Codex is pointed at the
// proxy last, once the agent has proved healthy, and away from it first. In
// Codex's files only our own entries are ever touched, and a rollback gives back
// the earlier bytes while keeping every edit made since.
package installer

import (
	"cmp"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

// Installed reports whether jevctl has been installed and not rolled back.
func Installed(h home.Home) bool { return exists(receiptPath(h)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readAs reads and parses one of the user's files, which may be absent.
func readAs[T any](path string, parse func([]byte) (T, error)) (text []byte, parsed T, err error) {
	text, unread := plan.Read(path)
	if parsed, err = parse(text); err != nil {
		err = hint.With(fmt.Errorf("%s: %w", path, err), "correct the file, then run the command again")
	}
	return text, parsed, cmp.Or(unread, err)
}

func editConfig(p *plan.Plan, h home.Home, change func(*tomledit.Document)) {
	p.Edit(h.CodexConfig(), 0o600, func(text []byte) ([]byte, error) { return tomledit.Edit(text, change) })
}

func writeJSON(p *plan.Plan, path string, v any) {
	data, err := home.EncodeJSON(v, jsontext.WithIndent("  "))
	p.Refuse(err)
	p.Write(path, 0o600, data)
}
