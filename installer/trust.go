package installer

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"jevctl/agent/home"
	"jevctl/agent/place"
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
	values, err := tomledit.Decode(config)
	if err != nil {
		return nil, err
	}
	all := stateKey()
	state, _ := all.In(values).(map[string]any)
	for _, file := range trustedFiles(state, c.home) {
		key := func(position string) tomledit.Key { return stateKey(file + ":" + position) }
		for _, m := range c.moves {
			if m.to == "" {
				config, err = tomledit.Delete(config, key(m.from))
			} else if config, err = tomledit.Delete(config, key(m.to)); err == nil {
				config, err = tomledit.Rename(config, key(m.from), file+":"+m.to)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	// Codex writes a header for the table of tables along with the first of them.
	values, err = tomledit.Decode(config)
	if left, ok := all.In(values).(map[string]any); ok && len(left) == 0 && len(state) > 0 {
		return tomledit.Delete(config, all)
	}
	return config, err
}

// trustedFiles returns each spelling of the user's hooks.json among the trust
// keys. Codex follows links in the path of its home only if CODEX_HOME is set.
func trustedFiles(state map[string]any, h home.Home) []string {
	const name = "hooks.json"
	codexHome, _ := place.Resolve(h.Codex)
	files := map[string]bool{}
	for key := range state {
		if i := strings.LastIndex(key, name+":"); i > 0 {
			if folder, ok := place.Resolve(key[:i]); ok && folder == codexHome && filepath.Base(key[:i]+name) == name {
				files[key[:i]+name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(files))
}

// TrustStored reports whether Codex's config holds trust for each of our hooks.
// It is quick, but only CheckHooks can tell whether that trust still fits.
func TrustStored(h home.Home, config map[string]any) bool {
	_, placed, _ := readHooks(h) // a file that cannot be read has none of ours
	state, _ := stateKey().In(config).(map[string]any)
	files, trusted := trustedFiles(state, h), 0
	for _, p := range placed {
		if p.Command == HookCommand(h) && slices.ContainsFunc(files, func(file string) bool {
			entry, _ := state[file+":"+position(p)].(map[string]any)
			return entry["trusted_hash"] != nil && entry["enabled"] != false
		}) {
			trusted++
		}
	}
	return trusted >= len(ourHooks(h))
}

func stateKey(names ...string) tomledit.Key { return append(tomledit.Key{"hooks", "state"}, names...) }
