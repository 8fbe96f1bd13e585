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
func movesBetween(before, after []hooksedit.Placed, ours func(string) bool) (moves []move) {
	for _, was := range before {
		i := slices.IndexFunc(after, func(now hooksedit.Placed) bool {
			return now.Event == was.Event && ours(now.Command) == ours(was.Command)
		})
		m := move{from: position(was)}
		if i >= 0 {
			m.to = position(after[i])
			after = slices.Delete(slices.Clone(after), i, i+1)
		}
		if m.to != m.from {
			moves = append(moves, m)
		}
	}
	return moves
}

// shiftsOthers reports whether a hook that stays has changed position.
func (c *hooksChange) shiftsOthers() bool {
	return slices.ContainsFunc(c.moves, func(m move) bool { return m.to != "" })
}

// carryTrust is the change to config.toml that goes with the one to hooks.json.
// It only renames and removes tables, and so never grants trust.
func (c *hooksChange) carryTrust(config []byte) ([]byte, error) {
	before, err := usercodex.ParseConfig(config)
	if err != nil {
		return nil, err
	}
	state := before.HookTrust
	for _, file := range trustedFiles(state, c.home) {
		for _, m := range c.moves {
			from, to := file+":"+m.from, file+":"+m.to
			switch {
			case m.to != "":
				if config, err = tomledit.Delete(config, stateKey(to)); err == nil {
					config, err = tomledit.Rename(config, stateKey(from), to)
				}
			case state[from] != nil && c.receipt.StaleTrust[from] != fmt.Sprint(state[from]):
				config, err = tomledit.Dissolve(config, stateKey(from), "trusted_hash", "enabled")
			}
			if err != nil {
				return nil, err
			}
		}
	}
	// Codex writes a header for the table of tables along with the first of them.
	after, err := usercodex.ParseConfig(config)
	if err == nil && len(state) > 0 && len(after.HookTrust) == 0 {
		return tomledit.Dissolve(config, stateKey())
	}
	return config, err
}

// staleTrust returns the trust tables at positions where there is no hook. Ours
// may come to stand there, and that does not make those tables ours.
func staleTrust(h home.Home, config usercodex.Config, placed []hooksedit.Placed) map[string]string {
	state, stale := config.HookTrust, map[string]string{}
	for _, file := range trustedFiles(state, h) {
		for name, table := range state {
			at, ok := strings.CutPrefix(name, file+":")
			if ok && !slices.ContainsFunc(placed, func(p hooksedit.Placed) bool { return position(p) == at }) {
				stale[name] = fmt.Sprint(table)
			}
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
	_, placed, _ := readHooks(h) // a file that cannot be read has none of ours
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
