// Package codexinfo learns, by running the user's Codex, what the wire does not tell: the
// model catalogue, an administrator's requirements and a workspace's data residency.
//
// It answers from memory and refreshes in the background when it is used. A call
// waits only for a fact that has never been learned, and an idle agent runs nothing.
package codexinfo

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
)

// Host is the Codex of this machine.
type Host struct {
	bundled      *fact[codex.Catalogue]
	requirements *fact[*cli.Requirements]
	codexHome    string

	mu       sync.Mutex
	live     codex.Catalogue
	liveFile os.FileInfo
	client   string // the version of the Codex that called last
}

// New runs Codex for no longer than ctx lasts.
func New(ctx context.Context, program cli.Codex, log *slog.Logger) *Host {
	return &Host{
		codexHome: program.Home,
		bundled: newFact(ctx, log, "the model catalogue", time.Hour, func(ctx context.Context) (codex.Catalogue, error) {
			data, err := program.BundledCatalogue(ctx)
			if err != nil {
				return nil, err
			}
			return codex.ReadCatalogue(data)
		}),
		requirements: newFact(ctx, log, "managed requirements", 5*time.Minute, func(ctx context.Context) (*cli.Requirements, error) {
			server, err := program.StartAppServer(ctx)
			if err != nil {
				return nil, err
			}
			defer server.Close()
			return server.Requirements(ctx)
		}),
	}
}

// Learn starts on whatever Models will need, and does not wait. It leaves a Codex home
// that has never been used alone: of two processes that create its databases at once one
// can fail, and that one must not be the user's.
func (h *Host) Learn() {
	h.bundled.refresh()
	if databases, _ := fs.Glob(os.DirFS(h.codexHome), "*.sqlite"); len(databases) > 0 {
		h.requirements.refresh()
	}
}

// Await returns once Models has what it needs, or has failed to get it.
func (h *Host) Await(ctx context.Context) {
	h.requirements.refresh()
	h.bundled.get(ctx)
	h.requirements.get(ctx)
}

// Models returns the catalogue that a call's Codex uses, and the models on which an
// administrator requires Guardian. The catalogue is nil if either is unknown when ctx ends.
func (h *Host) Models(ctx context.Context, call *codex.Call) (catalogue codex.Catalogue, reviewRequired []string) {
	h.noteClient(call.Header.Get("Version"))
	h.requirements.refresh()
	if codex.LoginOf(call.Header) == codex.LoginChatGPT {
		catalogue = h.liveCatalogue()
	}
	if catalogue == nil {
		catalogue, _ = h.bundled.get(ctx)
	}
	requirements, known := h.requirements.get(ctx)
	if !known {
		return nil, nil
	}
	if requirements != nil {
		reviewRequired = requirements.AutoReview.RequiredOnModels
	}
	return catalogue, reviewRequired
}

// Known returns the bundled catalogue if it has been learned, and runs nothing.
func (h *Host) Known() codex.Catalogue {
	catalogue, _ := h.bundled.peek()
	return catalogue
}

// noteClient notices that Codex was upgraded under the running agent.
func (h *Host) noteClient(version string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client != "" && h.client != version {
		h.bundled.expire()
	}
	h.client = version
}

// liveCatalogue is the list that Codex last fetched for a ChatGPT login, or nil.
func (h *Host) liveCatalogue() codex.Catalogue {
	const maxSize = 32 << 20
	path := filepath.Join(h.codexHome, "models_cache.json")
	info, err := os.Stat(path)
	if err != nil || info.Size() > maxSize {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.liveFile; old == nil || !old.ModTime().Equal(info.ModTime()) || old.Size() != info.Size() {
		data, _ := os.ReadFile(path)
		// A file that Codex is halfway through writing leaves the earlier list in force.
		if catalogue, err := codex.ReadCatalogue(data); err == nil {
			h.live = catalogue
		}
		h.liveFile = info
	}
	return h.live
}
