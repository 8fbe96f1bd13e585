package installer

import (
	"context"
	"errors"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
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
	err := launch(s, ctx)
	if err == nil {
		err = connect(ctx, h)
	}
	if err != nil && m.Stopped && s.Kind() != service.None {
		_, undo := stepAside(ctx, s)
		return errors.Join(err, undo)
	}
	return err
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
