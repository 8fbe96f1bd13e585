// Package codexinfo learns what a call does not tell: from the user's Codex, the model catalogue
// and an administrator's requirements; from ChatGPT's backend, a workspace's data residency.
//
// It answers from memory and refreshes in the background when it is used. A call
// waits only for a fact that has never been learned, and an idle agent runs nothing.
package codexinfo

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
)

// Host is the Codex of this machine.
type Host struct {
	catalogues   *catalogues
	requirements *fact[*cli.Requirements]
	codexHome    string
}

// New runs Codex for no longer than ctx lasts. It looks for the program anew each time.
func New(ctx context.Context, h home.Home, log *slog.Logger) *Host {
	return &Host{
		codexHome: h.Codex, catalogues: newCatalogues(ctx, h, log),
		requirements: newFact(ctx, log, "managed requirements", 5*time.Minute, func(ctx context.Context) (*cli.Requirements, error) {
			server, err := usercodex.ForAgent(h).StartAppServer(ctx)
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
	h.catalogues.likeliest.refresh()
	if databases, _ := fs.Glob(os.DirFS(h.codexHome), "*.sqlite"); len(databases) > 0 {
		h.requirements.refresh()
	}
}

// Await returns once Models has what it needs, or has failed to get it.
func (h *Host) Await(ctx context.Context) {
	h.requirements.refresh()
	h.catalogues.likeliest.get(ctx)
	h.requirements.get(ctx)
}

// Models returns the catalogue that a call's Codex uses, and the models on which an
// administrator requires Guardian. The catalogue is nil if either is unknown when ctx ends.
func (h *Host) Models(ctx context.Context, call *codex.Call) (catalogue codex.Catalogue, reviewRequired []string) {
	version := call.Header.Get("Version")
	_, isNew := h.catalogues.client(version)
	if _, known := h.requirements.peek(); isNew && !known {
		h.requirements.renew() // its hook may just have said where Codex is
	}
	h.requirements.refresh()
	catalogue = h.catalogues.of(ctx, version, codex.LoginOf(call.Header) == codex.LoginChatGPT)
	requirements, known := h.requirements.get(ctx)
	if !known {
		return nil, nil
	}
	if requirements != nil {
		reviewRequired = requirements.AutoReview.RequiredOnModels
	}
	return catalogue, reviewRequired
}

// Known returns the catalogue of the latest call, or before one that of the likeliest
// Codex. It runs nothing, and returns nil if neither has been learned.
func (h *Host) Known() codex.Catalogue { return h.catalogues.latest() }
