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
	"path/filepath"
	"sync/atomic"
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
	// latest is the catalogue of the latest call.
	latest atomic.Pointer[codex.Catalogue]
}

// New runs Codex for no longer than ctx lasts. It looks for the program anew each time.
func New(ctx context.Context, h home.Home, log *slog.Logger) *Host {
	return &Host{
		codexHome: h.Codex, catalogues: newCatalogues(ctx, h, log),
		requirements: &fact[*cli.Requirements]{ctx: ctx, log: log, name: "managed requirements", learn: func(ctx context.Context) (*cli.Requirements, error) {
			server, err := usercodex.ForAgent(h).StartAppServer(ctx)
			if err != nil {
				return nil, err
			}
			defer server.Close()
			return server.Requirements(ctx)
		}},
	}
}

// Learn starts on whatever Models will need, and does not wait. It leaves a Codex home
// that has never been used alone: of two processes that create its databases at once one
// can fail, and that one must not be the user's.
func (h *Host) Learn() {
	h.catalogues.client("").refresh(false)
	if databases, _ := fs.Glob(os.DirFS(h.codexHome), "*.sqlite"); len(databases) > 0 {
		h.requirements.refresh(false)
	}
}

// Await returns once Models has what it needs, or has failed to get it.
func (h *Host) Await(ctx context.Context) {
	h.requirements.refresh(false)
	h.catalogues.client("").get(ctx)
	h.requirements.get(ctx)
}

// Models returns the catalogue that a call's Codex uses, and the models on which an
// administrator requires Guardian. The catalogue is nil if either is unknown when ctx ends.
func (h *Host) Models(ctx context.Context, call *codex.Call) (catalogue codex.Catalogue, reviewRequired []string) {
	version := call.Header.Get("Version")
	isNew := !h.catalogues.clients.Contains(version)
	h.catalogues.client(version)
	h.requirements.refresh(isNew && !h.requirements.peek().known) // a new client's hook may just have said where Codex is
	if catalogue = h.catalogues.of(ctx, version, codex.LoginOf(call.Header) == codex.LoginChatGPT); catalogue != nil {
		h.latest.Store(new(catalogue))
	}
	switch requirements := h.requirements.get(ctx); {
	case !requirements.known:
		return nil, nil
	case requirements.value != nil:
		reviewRequired = requirements.value.AutoReview.RequiredOnModels
	}
	return catalogue, reviewRequired
}

// Known returns the catalogue of the latest call, or before one that of the likeliest
// Codex. It runs nothing, and returns nil if neither has been learned.
func (h *Host) Known() codex.Catalogue {
	if latest := h.latest.Load(); latest != nil {
		return *latest
	}
	return h.catalogues.client("").peek().value
}

// Unmanaged reports whether Codex is known to be under no administrator's requirements.
// A yes can skip a mandatory review, so unlike Models it never rests on an old answer:
// it waits for a new one after a login or a long pause.
func (h *Host) Unmanaged(ctx context.Context) bool {
	if _, err := os.Stat(filepath.Join(usercodex.SystemFolder(), "requirements.toml")); err == nil {
		return false
	}
	asked := h.requirements.peek().triedAt.Round(0) // without the monotonic clock, which stands still while a laptop sleeps
	login, err := os.Stat(filepath.Join(h.codexHome, "auth.json"))
	if time.Since(asked).Abs() > factLife || err == nil && login.ModTime().After(asked) {
		select {
		case <-h.requirements.refresh(true):
		case <-ctx.Done():
			return false
		}
	}
	requirements := h.requirements.get(ctx)
	return requirements.known && requirements.failures == 0 && requirements.value == nil
}
