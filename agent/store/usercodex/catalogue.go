package usercodex

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/hint"
)

// Catalogue returns the models that program last fetched for a ChatGPT login, or else
// those built into it. It uses no network, and leaves no file in Codex's home.
func Catalogue(ctx context.Context, h home.Home, program cli.Codex) (codex.Catalogue, error) {
	login, _ := os.ReadFile(filepath.Join(h.Codex, "auth.json")) // absent if the login is in the keyring
	if fetched, release := FetchedCatalogue(h); fetched != nil && gjson.GetBytes(login, "auth_mode").Str != "apikey" {
		if version, err := program.Version(ctx); err != nil || codex.Release(version) == release {
			return fetched, nil
		}
	}
	return program.Catalogue(ctx)
}

// FetchedCataloguePath is where Codex keeps the catalogue that it fetches for a ChatGPT login.
func FetchedCataloguePath(h home.Home) string { return filepath.Join(h.Codex, "models_cache.json") }

// FetchedCatalogue returns that catalogue, or nil, and the [codex.Release] that fetched it.
func FetchedCatalogue(h home.Home) (catalogue codex.Catalogue, release string) {
	const maxSize = 32 << 20
	data, _ := bounded.ReadFile(FetchedCataloguePath(h), maxSize) // what is missing or cut does not parse
	catalogue, _ = codex.ReadCatalogue(data)
	return catalogue, codex.Release(gjson.GetBytes(data, "client_version").Str)
}

// CheckVersion returns nil unless that version of program is too old for jevctl.
func CheckVersion(program cli.Codex, version string) error {
	if !codex.TooOld(version) {
		return nil
	}
	return hint.With(fmt.Errorf("%s is Codex %s, and jevctl needs %s or later", program.Path, version, codex.OldestVersion),
		"upgrade Codex, for example with `npm install -g @openai/codex`")
}
