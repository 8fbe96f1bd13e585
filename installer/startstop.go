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

// StopAgent points Codex back upstream and only then stops the agent. It returns
// the number of Codex processes for which it left a forwarder.
func StopAgent(ctx context.Context, h home.Home, m home.Manifest) (holders int, err error) {
	if err := disconnect(ctx, h); err != nil {
		return 0, err
	}
	return stepAside(ctx, service.New(h, m))
}

// stepAside cannot be interrupted, which would leave open threads with a dead port.
func stepAside(ctx context.Context, s service.Service) (holders int, err error) {
	ctx = context.WithoutCancel(ctx)
	if err := s.Stop(ctx); err != nil {
		return 0, err
	}
	return s.LeaveForwarder(ctx)
}

// StartAgent undoes StopAgent with launch, which is the service's Start or
// Restart. If that fails, a service that was stopped is stopped again.
func StartAgent(ctx context.Context, h home.Home, m home.Manifest, launch func(service.Service, context.Context) error) error {
	if _, err := requireReceipt(h); err != nil {
		return err
	}
	s := service.New(h, m)
	before, _ := s.Status(ctx) // no answer leaves the role empty
	err := launch(s, ctx)
	if err == nil {
		err = connect(ctx, h)
	}
	if err != nil && m.Stopped && s.Kind() != service.None {
		_, undo := stepAside(ctx, s)
		return errors.Join(err, undo)
	}
	if err != nil && before.Role != "" {
		return freeCodex(context.WithoutCancel(ctx), h, err)
	}
	return err
}

// freeCodex follows a failure that may have left Codex calling a dead port. If it has,
// Codex is pointed back upstream and open threads get a forwarder. It returns the
// failure, with what came of that.
func freeCodex(ctx context.Context, h home.Home, failure error) error {
	m, _ := h.ReadManifest() // disconnect reports one that cannot be used
	s := service.New(h, m)
	if _, silence := s.Status(ctx); silence == nil || !pointsAtUs(h) {
		return failure
	}
	if err := disconnect(ctx, h); err != nil {
		return hint.With(fmt.Errorf("%w\nthe agent is down, and Codex still points at it: %w", failure, err), "run `jevctl rollback`")
	}
	_ = s.Stop(ctx) // the manager is likely to be what has failed
	_, err := s.LeaveForwarder(ctx)
	return hint.With(errors.Join(failure, err, errors.New("the agent is down, so Codex now goes straight upstream")),
		"correct the cause, then run `jevctl install --apply`")
}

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
	if err := service.Revive(ctx, original(h)); err != nil && (usesURL && port == m.Port || !errors.Is(err, control.ErrPortTaken)) {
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
func original(h home.Home) home.Home {
	if around := (home.Home{Dir: h.Dir, Codex: filepath.Dir(h.Dir)}); pointsAtUs(around) {
		return around
	}
	return h
}

// serveCopy is for a Codex that calls an address which its agent has left, as a
// copy of its home does after the original has stopped the service or moved it.
func serveCopy(ctx context.Context, h home.Home, m, called home.Manifest) error {
	if _, err := (control.Port{Address: called.Address(), Token: called.Token}).Status(ctx); !errors.Is(err, control.ErrNotRunning) {
		return nil
	}
	if called.BaseURL() == m.BaseURL() {
		if holders, _ := service.New(h, m).LeaveForwarder(ctx); holders > 0 {
			return nil
		}
	}
	return hint.With(fmt.Errorf("%s points at %s, where no agent listens, so Codex cannot reach its model", h.CodexConfig(), called.Address()),
		"run `jevctl install --apply` or `jevctl rollback` with CODEX_HOME=%s, then restart Codex", h.Codex)
}
