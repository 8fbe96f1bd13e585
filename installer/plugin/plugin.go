// Package plugin is jevctl's Codex plugin, as the files that `codex plugin
// marketplace add` and `codex plugin add` would leave. Writing them ourselves
// lets a plan show and undo them, with or without Codex on the machine.
//
// The plugin holds only skills, which read and change nothing. Hooks stay in
// hooks.json, because Codex withdraws its trust in a plugin's hooks whenever any
// of the plugin's files changes.
package plugin

import (
	"bytes"
	"embed"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"jevctl/agent/store/home"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

const (
	name        = "jev"
	marketplace = "jevctl"
	// version names the folder of Codex's copy. It need not rise: install
	// rewrites that copy in place.
	version = "1.0.0"

	// ID is the plugin's name in `codex plugin list`.
	ID = name + "@" + marketplace

	marketplaceJSON = `{
  "name": "` + marketplace + `",
  "plugins": [{"name": "` + name + `", "source": {"source": "local", "path": "./` + name + `"}}]
}
`
	pluginJSON = `{
  "name": "` + name + `",
  "version": "` + version + `",
  "description": "Ask Codex what jevctl did, what it cost and why a review was deferred"
}
`
)

//go:embed skills
var skills embed.FS

// source is the marketplace.
func source(h home.Home) string { return h.Path("marketplace") }

// Cache is where Codex loads our plugin from.
func Cache(h home.Home) string { return filepath.Join(h.Codex, "plugins", "cache", marketplace) }

func marketplaceKey(names ...string) tomledit.Key {
	return append(tomledit.Key{"marketplaces", marketplace}, names...)
}

// Write adds the plugin's files to p. Program is how a shell runs jevctl.
func Write(p *plan.Plan, h home.Home, program string) {
	files := map[string][]byte{filepath.Join(source(h), ".agents", "plugins", "marketplace.json"): []byte(marketplaceJSON)}
	add := func(path string, data []byte) {
		files[filepath.Join(source(h), name, path)] = data
		files[filepath.Join(Cache(h), name, version, path)] = data
	}
	add(".codex-plugin/plugin.json", []byte(pluginJSON))
	paths, _ := fs.Glob(skills, "skills/*/SKILL.md") // the pattern is valid
	for _, path := range paths {
		text, err := skills.ReadFile(path)
		p.Refuse(err)
		add(path, bytes.ReplaceAll(text, []byte("{{jevctl}}"), []byte(program)))
	}
	wanted := slices.Sorted(maps.Keys(files))
	for _, path := range wanted {
		p.Write(path, 0o600, files[path])
	}
	p.RemoveTree(source(h), wanted...)
	p.RemoveTree(Cache(h), wanted...)
}

// Remove adds the removal of the plugin's files to p.
func Remove(p *plan.Plan, h home.Home) {
	p.Discard(Cache(h))
	p.Discard(source(h))
}

// SharedFolders are the folders of Codex's that Write may create, deepest first.
func SharedFolders(h home.Home) []string {
	return []string{filepath.Dir(Cache(h)), filepath.Dir(filepath.Dir(Cache(h)))}
}

// Register lists the plugin in the text of Codex's config.toml. A user who has
// switched it off there keeps it off.
func Register(config []byte, h home.Home) ([]byte, error) {
	values, err := tomlfile.Values(config)
	if err != nil {
		return nil, err
	}
	for _, pair := range [][2]string{{"source_type", "local"}, {"source", source(h)}} {
		if key := marketplaceKey(pair[0]); key.In(values) != pair[1] {
			if config, err = tomledit.Set(config, key, tomledit.Quote(pair[1])); err != nil {
				return nil, err
			}
		}
	}
	if key := (tomledit.Key{"plugins", ID, "enabled"}); key.In(values) == nil {
		return tomledit.Set(config, key, "true")
	}
	return config, nil
}

// RegisteredHome is the jevctl home that the values of Codex's config.toml name.
func RegisteredHome(config map[string]any) home.Home {
	folder, _ := marketplaceKey("source").In(config).(string)
	return home.Home{Dir: filepath.Dir(folder)}
}

// Unregister undoes Register.
func Unregister(config []byte) ([]byte, error) {
	config, err := tomledit.Delete(config, marketplaceKey())
	if err != nil {
		return nil, err
	}
	return tomledit.Dissolve(config, tomledit.Key{"plugins", ID}, "enabled")
}
