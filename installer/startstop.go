package installer

import (
	"context"
	"errors"
	"fmt"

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
	port, _ := proxyAddress(config.BaseURL)
	callsUs := port == m.Port && checkProvider(config) == nil
	if err := service.Revive(ctx, h); err != nil && (callsUs || !errors.Is(err, control.ErrPortTaken)) {
		return err
	}
	if port == 0 {
		return nil
	}
	return CheckLoopback(h)
}
