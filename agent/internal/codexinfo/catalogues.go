package codexinfo

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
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
	home    home.Home
	bundled *fact[bundled]

	mu      sync.Mutex
	clients []string // the versions that have called, oldest first
	// lookup is closed once the programs have been searched for the newest client.
	lookup      chan struct{}
	fetched     map[string]codex.Catalogue // by codex.Release
	fetchedFile os.FileInfo
	last        codex.Catalogue
}

// bundled is the catalogues built into the user's Codex programs. It is never changed.
type bundled struct {
	likeliest string
	byVersion map[string]codex.Catalogue
}

// of falls back on the likeliest program's catalogue if no program of that version was found.
func (b bundled) of(version string) codex.Catalogue {
	if catalogue := b.byVersion[version]; catalogue != nil {
		return catalogue
	}
	return b.byVersion[b.likeliest]
}

func newCatalogues(ctx context.Context, h home.Home, log *slog.Logger) *catalogues {
	c := &catalogues{home: h, fetched: map[string]codex.Catalogue{}}
	c.bundled = newFact(ctx, log, "the model catalogue", 5*time.Minute, c.load)
	return c
}

// load goes through the user's programs until it has the likeliest one's catalogue and each
// client's. A version's catalogue is built into it, so none is read a second time.
func (c *catalogues) load(ctx context.Context) (bundled, error) {
	earlier, _ := c.bundled.peek()
	c.mu.Lock()
	clients := slices.Clone(c.clients)
	c.mu.Unlock()
	b, err := bundled{byVersion: map[string]codex.Catalogue{}}, cli.ErrNotFound
	maps.Copy(b.byVersion, earlier.byVersion)
	for program := range usercodex.All(c.home) {
		var version string
		if version, err = program.Version(ctx); err != nil || b.likeliest != "" && !slices.Contains(clients, version) {
			continue
		}
		if b.byVersion[version] == nil {
			if b.byVersion[version], err = usercodex.BundledCatalogue(ctx, program); err != nil {
				continue
			}
		}
		if b.likeliest == "" {
			b.likeliest = version
		}
		if !slices.ContainsFunc(clients, func(client string) bool { return b.byVersion[client] == nil }) {
			break
		}
	}
	if b.likeliest == "" {
		return b, err
	}
	maps.DeleteFunc(b.byVersion, func(version string, _ codex.Catalogue) bool {
		return version != b.likeliest && !slices.Contains(clients, version)
	})
	return b, nil
}

// noteClient reports whether this is the first call of that version, and if so starts to look for its program.
func (c *catalogues) noteClient(version string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version == "" || slices.Contains(c.clients, version) {
		return false
	}
	c.clients = append(c.clients[max(0, len(c.clients)+1-maxClients):], version)
	lookup := make(chan struct{})
	c.lookup = lookup
	go func() {
		defer close(lookup)
		// A run that was under way did not know of this client, so there is a second one.
		for range 2 {
			if b, _ := c.bundled.peek(); b.byVersion[version] == nil {
				<-c.bundled.renew()
			}
		}
	}()
	return true
}

// of returns the catalogue of a client, or nil if it is still being looked for when ctx ends.
func (c *catalogues) of(ctx context.Context, version string, chatGPT bool) (catalogue codex.Catalogue) {
	if chatGPT {
		catalogue = c.fetchedBy(version)
	}
	if catalogue == nil {
		catalogue = c.builtInto(ctx, version)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if catalogue != nil {
		c.last = catalogue
	}
	return catalogue
}

func (c *catalogues) builtInto(ctx context.Context, version string) codex.Catalogue {
	c.mu.Lock()
	lookup := c.lookup
	c.mu.Unlock()
	if b, _ := c.bundled.peek(); b.byVersion[version] != nil {
		return b.byVersion[version]
	}
	if lookup != nil {
		select {
		case <-lookup:
		case <-ctx.Done():
			return nil
		}
	}
	b, _ := c.bundled.get(ctx)
	return b.of(version)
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
			if len(c.fetched) > maxClients {
				clear(c.fetched)
			}
			c.fetched[release] = catalogue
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
	b, _ := c.bundled.peek()
	return b.of("")
}
