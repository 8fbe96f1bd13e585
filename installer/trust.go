package installer

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/realpath"
	"jevctl/installer/hooksedit"
	"jevctl/installer/tomledit"
)

// move says that the hook at one position is now at another, or gone if to is
// empty. Codex stores trust in config.toml under "<hooks file>:<position>".
type move struct{ from, to string }

// position is such as "session_start:1:0".
func position(p hooksedit.Placed) string {
	var event strings.Builder
	for i, r := range p.Event {
		if i > 0 && unicode.IsUpper(r) {
			event.WriteByte('_')
		}
		event.WriteRune(unicode.ToLower(r))
	}
	return fmt.Sprintf("%s:%d:%d", &event, p.Group, p.Handler)
}

// movesBetween lists the moves in the order of the file. An edit keeps hooks in
// order and only ever moves them up, so each move finds its new position free.
func movesBetween(text, edited []byte, ours func(string) bool) (moves []move) {
	before, _ := hooksedit.List(text) // the edit has read both
	after, _ := hooksedit.List(edited)
	for _, was := range before {
		i := slices.IndexFunc(after, func(now hooksedit.Placed) bool {
			return now.Event == was.Event && ours(now.Command) == ours(was.Command)
		})
		m := move{from: position(was)}
		if i >= 0 {
			m.to = position(after[i])
			after = slices.Delete(after, i, i+1)
		}
		if m.to != m.from {
			moves = append(moves, m)
		}
	}
	return moves
}

// carryTrust is the change to config.toml that goes with the one to hooks.json.
// It only renames and removes tables, and so never grants trust.
func (r receipt) carryTrust(config *tomledit.Document, h home.Home, moves []move) {
	state := trustTables(config)
	for _, file := range trustedFiles(state, h) {
		for _, m := range moves {
			if from := file + ":" + m.from; m.to != "" {
				config.Rename(stateKey(from), file+":"+m.to)
			} else if state[from] != nil && r.StaleTrust[from] != fmt.Sprint(state[from]) {
				config.Dissolve(stateKey(from), "trusted_hash", "enabled")
			}
		}
	}
	// Codex writes a header for the table of tables along with the first of them.
	if len(state) > 0 && len(trustTables(config)) == 0 {
		config.Dissolve(stateKey())
	}
}

func trustTables(config *tomledit.Document) map[string]map[string]any {
	text, _ := config.Bytes() // it is valid even after a change has failed
	parsed, _ := usercodex.ParseConfig(text)
	return parsed.HookTrust
}

// staleTrust returns the trust tables at positions where there is no hook. Ours
// may come to stand there, and that does not make those tables ours.
func staleTrust(h home.Home, config usercodex.Config, placed []hooksedit.Placed) map[string]string {
	state, stale := config.HookTrust, map[string]string{}
	for _, file := range trustedFiles(state, h) {
		for name, table := range state {
			if strings.HasPrefix(name, file+":") {
				stale[name] = fmt.Sprint(table)
			}
		}
		for _, p := range placed {
			delete(stale, file+":"+position(p))
		}
	}
	return stale
}

// trustedFiles returns each spelling of the user's hooks.json among the trust
// keys. Codex follows links in the path of its home only if CODEX_HOME is set.
func trustedFiles(state map[string]map[string]any, h home.Home) []string {
	const name = "hooks.json"
	codexHome, _ := realpath.Resolve(h.Codex)
	files := map[string]bool{}
	for key := range state {
		if i := strings.LastIndex(key, name+":"); i > 0 {
			if folder, ok := realpath.Resolve(key[:i]); ok && folder == codexHome && filepath.Base(key[:i]+name) == name {
				files[key[:i]+name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(files))
}

// TrustStored reports whether Codex's config holds trust for each of our hooks.
// It is quick, but only CheckHooks can tell whether that trust still fits.
func TrustStored(h home.Home, config usercodex.Config) bool {
	_, placed, _ := readAs(CodexHooks(h), hooksedit.List) // a file that cannot be read has none of ours
	state := config.HookTrust
	files, trusted := trustedFiles(state, h), 0
	for _, p := range placed {
		if p.Command == HookCommand(h) && slices.ContainsFunc(files, func(file string) bool {
			entry := state[file+":"+position(p)]
			return entry["trusted_hash"] != nil && entry["enabled"] != false
		}) {
			trusted++
		}
	}
	return trusted >= len(ourHooks(h))
}

func stateKey(names ...string) tomledit.Key { return append(tomledit.Key{"hooks", "state"}, names...) }
