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
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/store/home"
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
	p.Write(filepath.Join(source(h), ".agents", "plugins", "marketplace.json"), 0o600, []byte(marketplaceJSON))
	shipped, _ := fs.Glob(skills, "skills/*") // the pattern is valid
	for _, folder := range []string{filepath.Join(source(h), name), filepath.Join(Cache(h), name, version)} {
		p.Write(filepath.Join(folder, ".codex-plugin", "plugin.json"), 0o600, []byte(pluginJSON))
		for _, skill := range shipped {
			text, err := skills.ReadFile(skill + "/SKILL.md")
			p.Refuse(err)
			p.Write(filepath.Join(folder, skill, "SKILL.md"), 0o600, bytes.ReplaceAll(text, []byte("{{jevctl}}"), []byte(program)))
		}
		present, _ := fs.Glob(os.DirFS(folder), "skills/*")
		for _, skill := range present {
			if !slices.Contains(shipped, skill) { // another release's
				p.Discard(filepath.Join(folder, skill))
			}
		}
	}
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

// Register lists the plugin in Codex's config.toml. A user who has switched it
// off there keeps it off.
func Register(config *tomledit.Document, h home.Home) {
	for _, pair := range [][2]string{{"source_type", "local"}, {"source", source(h)}} {
		if key := marketplaceKey(pair[0]); config.Get(key...) != pair[1] {
			config.Set(key, tomledit.Quote(pair[1]))
		}
	}
	if key := (tomledit.Key{"plugins", ID, "enabled"}); config.Get(key...) == nil {
		config.Set(key, "true")
	}
}

// RegisteredHome is the jevctl home that Codex's config.toml names.
func RegisteredHome(config *tomledit.Document) home.Home {
	folder, _ := config.Get(marketplaceKey("source")...).(string)
	return home.Home{Dir: filepath.Dir(folder)}
}

// Unregister undoes Register.
func Unregister(config *tomledit.Document) {
	config.Delete(marketplaceKey())
	config.Dissolve(tomledit.Key{"plugins", ID}, "enabled")
}
