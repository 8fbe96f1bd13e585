package codexinfo

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// catalogues holds a catalogue for each version of Codex in use. People often run two,
// such as the CLI and an editor's copy, and the two know different models.
type catalogues struct {
	ctx  context.Context
	home home.Home
	log  *slog.Logger

	clients *lru.Cache[string, *fact[codex.Catalogue]] // by the version that has called; "" is the likeliest Codex
	builtIn *lru.Cache[string, codex.Catalogue]        // by the version of the program
	fetched *lru.Cache[string, codex.Catalogue]        // by codex.Release

	mu          sync.Mutex
	fetchedFile os.FileInfo
}

func newCatalogues(ctx context.Context, h home.Home, log *slog.Logger) *catalogues {
	return &catalogues{
		ctx: ctx, home: h, log: log,
		clients: byVersion[*fact[codex.Catalogue]](), builtIn: byVersion[codex.Catalogue](), fetched: byVersion[codex.Catalogue](),
	}
}

// byVersion returns a small map, since any caller can claim a new version.
func byVersion[T any]() *lru.Cache[string, T] {
	const maxVersions = 16
	cache, _ := lru.New[string, T](maxVersions) // it fails only for a size below 1
	return cache
}

// of returns the catalogue of a client, or nil if it is still being looked for when ctx ends.
func (c *catalogues) of(ctx context.Context, version string, chatGPT bool) (catalogue codex.Catalogue) {
	if chatGPT {
		catalogue = c.fetchedBy(version)
	}
	if catalogue == nil {
		catalogue, _ = c.builtIn.Get(version)
	}
	if catalogue == nil {
		catalogue = c.client(version).get(ctx).value
	}
	return catalogue
}

// client returns the search for the Codex of a version that calls.
func (c *catalogues) client(version string) *fact[codex.Catalogue] {
	search := &fact[codex.Catalogue]{ctx: c.ctx, log: c.log, name: "the model catalogue"}
	search.learn = func(ctx context.Context) (codex.Catalogue, error) { return c.search(ctx, version) }
	earlier, _, _ := c.clients.PeekOrAdd(version, search)
	return cmp.Or(earlier, search)
}

// search looks among the user's programs for one of that version. If there is none, or
// no version is given, the first that tells its catalogue stands in.
func (c *catalogues) search(ctx context.Context, version string) (found codex.Catalogue, err error) {
	err = cli.ErrNotFound
	for _, program := range usercodex.All(c.home) {
		own, failure := program.Version(ctx)
		if failure != nil || found != nil && own != version {
			continue
		}
		catalogue, known := c.builtIn.Get(own) // it is built in, so none is read twice
		if !known {
			if catalogue, failure = program.Catalogue(ctx); failure != nil {
				continue
			}
			c.builtIn.Add(own, catalogue)
		}
		if found, err = catalogue, nil; version == "" || own == version {
			break
		}
	}
	return found, err
}

// fetchedBy is the list that Codex of that version last fetched for a ChatGPT login, or nil.
func (c *catalogues) fetchedBy(version string) codex.Catalogue {
	info, err := os.Stat(usercodex.FetchedCataloguePath(c.home))
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.fetchedFile; old == nil || !old.ModTime().Equal(info.ModTime()) || old.Size() != info.Size() {
		// A file that Codex is halfway through writing leaves the earlier list in force.
		if catalogue, release := usercodex.FetchedCatalogue(c.home); catalogue != nil {
			c.fetched.Add(release, catalogue)
		}
		c.fetchedFile = info
	}
	catalogue, _ := c.fetched.Get(codex.Release(version))
	return catalogue
}
