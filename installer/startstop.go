package installer

import (
	"context"
	"errors"

	"jevctl/agent/store/home"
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

// Revive is for the start of a Codex thread. It starts an agent that should be
// running, or names what keeps this Codex from reaching it.
func Revive(ctx context.Context, h home.Home) error {
	if err := service.Revive(ctx, h); err != nil {
		return err
	}
	if err := CheckLoopback(h); err != nil && pointsAtUs(h) {
		return err
	}
	return nil
}
