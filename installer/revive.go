package installer

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/service"
)

// Revive is for the moment before Codex sends a prompt. It starts an agent that should
// be running, or names what keeps this Codex from reaching it. The error is
// control.ErrPortTaken only if the prompt would go to another program.
func Revive(ctx context.Context, h home.Home) error {
	config, _ := usercodex.ReadConfig(h) // Codex does not start with one that cannot be read
	m, _ := h.ReadManifest()             // service.Revive reports one that cannot be used
	// A stop cannot be noted in a read-only home, but it shows here.
	if direct, _ := upstreamOf(config.BaseURL); config.BaseURL == "" || direct == m.Upstream {
		return nil
	}
	port, token := proxyAddress(config.BaseURL)
	usesURL := port != 0 && checkProvider(config) == nil
	if err := service.Revive(ctx, original(h, m)); err != nil && (usesURL && port == m.Port || !errors.Is(err, control.ErrPortTaken)) {
		return err
	}
	if port == 0 {
		return nil
	}
	if usesURL && (m.Stopped || port != m.Port) {
		if err := serveCopy(ctx, h, m, home.Manifest{Port: port, Token: token}); err != nil {
			return err
		}
	}
	return CheckLoopback(h)
}

// original is h with the Codex home that it was installed for. A copy of that
// home runs the original's hooks, and must not take its agent over.
func original(h home.Home, m home.Manifest) home.Home {
	if around := (home.Home{Dir: h.Dir, Codex: filepath.Dir(h.Dir)}); around != h {
		if config, _ := usercodex.ReadConfig(around); config.BaseURL == m.BaseURL() {
			return around
		}
	}
	return h
}

// serveCopy is for a Codex that calls an address which its agent has left, as a
// copy of its home does after the original has stopped the service or moved it.
func serveCopy(ctx context.Context, h home.Home, m, called home.Manifest) error {
	const repair = "run `jevctl install --apply` or `jevctl rollback` with CODEX_HOME=%s, then restart Codex"
	_, err := control.Port{Address: called.Address(), Token: called.Token}.Status(ctx)
	// The agent of another home may only be slow, or too old to prove itself.
	if errors.Is(err, control.ErrPortTaken) && called.Port != m.Port && registeredHome(h).Dir == h.Dir {
		return hint.With(err, repair, h.Codex)
	}
	if !errors.Is(err, control.ErrNotRunning) {
		return nil
	}
	if called.BaseURL() == m.BaseURL() {
		if holders, _ := service.New(h, m).LeaveForwarder(ctx); holders > 0 {
			return nil
		}
	}
	return hint.With(fmt.Errorf("%s points at %s, where no agent listens, so Codex cannot reach its model", h.CodexConfig(), called.Address()), repair, h.Codex)
}
