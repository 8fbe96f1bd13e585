package codexinfo

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// maxClients is how many versions of Codex can be in use at once before a catalogue is loaded twice.
const maxClients = 8

// catalogues holds a catalogue for each version of Codex in use. People often run two,
// such as the CLI and an editor's copy, and the two know different models.
type catalogues struct {
	ctx  context.Context
	home home.Home
	log  *slog.Logger
	// likeliest is the catalogue of the first Codex that runs.
	likeliest *fact[codex.Catalogue]

	mu          sync.Mutex
	clients     map[string]*fact[codex.Catalogue] // by the version that has called
	builtIn     map[string]codex.Catalogue        // by the version of the program
	fetched     map[string]codex.Catalogue        // by codex.Release
	fetchedFile os.FileInfo
	last        codex.Catalogue
}

func newCatalogues(ctx context.Context, h home.Home, log *slog.Logger) *catalogues {
	c := &catalogues{
		ctx: ctx, home: h, log: log,
		clients: map[string]*fact[codex.Catalogue]{}, builtIn: map[string]codex.Catalogue{}, fetched: map[string]codex.Catalogue{},
	}
	c.likeliest = c.newLookup("")
	return c
}

// put keeps a map small, since any caller can claim a new version.
func put[T any](m map[string]T, version string, value T) {
	if len(m) > maxClients {
		clear(m)
	}
	m[version] = value
}

// newLookup searches the user's programs for one of that version. If there is none, or
// no version is given, the likeliest one stands in.
func (c *catalogues) newLookup(version string) *fact[codex.Catalogue] {
	return newFact(c.ctx, c.log, "the model catalogue", 5*time.Minute, func(ctx context.Context) (found codex.Catalogue, err error) {
		err = cli.ErrNotFound
		for _, program := range usercodex.All(c.home) {
			own, failure := program.Version(ctx)
			if failure != nil || found != nil && own != version {
				continue
			}
			if catalogue := c.load(ctx, program, own); catalogue != nil {
				if found, err = catalogue, nil; version == "" || own == version {
					break
				}
			}
		}
		return found, err
	})
}

// load returns nil if program does not tell. A version's catalogue is built into it, so none is read twice.
func (c *catalogues) load(ctx context.Context, program cli.Codex, version string) codex.Catalogue {
	if catalogue := c.builtInto(version); catalogue != nil {
		return catalogue
	}
	catalogue, err := program.Catalogue(ctx)
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	put(c.builtIn, version, catalogue)
	return catalogue
}

func (c *catalogues) builtInto(version string) codex.Catalogue {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.builtIn[version]
}

// client returns the lookup for a version that calls, and whether this is its first call.
func (c *catalogues) client(version string) (lookup *fact[codex.Catalogue], isNew bool) {
	if version == "" {
		return c.likeliest, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if isNew = c.clients[version] == nil; isNew {
		put(c.clients, version, c.newLookup(version))
	}
	return c.clients[version], isNew
}

// of returns the catalogue of a client, or nil if it is still being looked for when ctx ends.
func (c *catalogues) of(ctx context.Context, version string, chatGPT bool) (catalogue codex.Catalogue) {
	if chatGPT {
		catalogue = c.fetchedBy(version)
	}
	if catalogue == nil {
		catalogue = c.builtInto(version)
	}
	if catalogue == nil {
		lookup, _ := c.client(version)
		catalogue, _ = lookup.get(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if catalogue != nil {
		c.last = catalogue
	}
	return catalogue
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
			put(c.fetched, release, catalogue)
		}
		c.fetchedFile = info
	}
	return c.fetched[codex.Release(version)]
}

func (c *catalogues) latest() codex.Catalogue {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil {
		return c.last
	}
	catalogue, _ := c.likeliest.peek()
	return catalogue
}
