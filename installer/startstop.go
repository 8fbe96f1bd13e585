package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/installer/service"
	"jevctl/installer/tomledit"
)

// StopAgent points Codex back upstream and only then stops the agent. It returns
// the number of Codex processes for which it left a forwarder.
func StopAgent(ctx context.Context, h home.Home, m home.Manifest) (holders int, err error) {
	if err := reconnect(ctx, h, receipt.disconnect); err != nil {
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
		err = reconnect(ctx, h, receipt.connect)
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
	if err := reconnect(ctx, h, receipt.disconnect); err != nil {
		return hint.With(fmt.Errorf("%w\nthe agent is down, and Codex still points at it: %w", failure, err), "run `jevctl rollback`")
	}
	_ = s.Stop(ctx) // the manager is likely to be what has failed
	_, err := s.LeaveForwarder(ctx)
	return hint.With(errors.Join(failure, err, errors.New("the agent is down, so Codex now goes straight upstream")),
		"correct the cause, then run `jevctl install --apply`")
}

// reconnect carries out a change to what Codex is pointed at.
func reconnect(ctx context.Context, h home.Home, change func(receipt, *plan.Plan, home.Home, home.Manifest) error) error {
	_, err := plan.Apply(ctx, h, func() (*plan.Plan, error) {
		r, err := requireReceipt(h)
		m, unusable := h.ReadManifest()
		if err := cmp.Or(err, unusable); err != nil {
			return nil, err
		}
		p := &plan.Plan{Urgent: true}
		return p, change(r, p, h, m)
	})
	return err
}

// disconnect points Codex back upstream, for as long as the service is stopped.
func (r receipt) disconnect(p *plan.Plan, h home.Home, m home.Manifest) error {
	editConfig(p, h, r.pointBack)
	m.Stopped, p.Dispensable = true, h.Dir
	writeJSON(p, h.Manifest(), m)
	return nil
}

// connect points Codex at the proxy again, provided that it answers.
func (r receipt) connect(p *plan.Plan, h home.Home, m home.Manifest) error {
	upstream, err := r.learnUpstream(h)
	if err != nil {
		return err
	}
	if upstream != m.Upstream {
		return hint.With(errors.New("the "+baseURLName+" in Codex's config has changed since jevctl was installed"),
			"run `jevctl install --apply` to make it the upstream")
	}
	p.Do(healthCheck(m))
	writeJSON(p, receiptPath(h), r)
	m.Stopped = false
	writeJSON(p, h.Manifest(), m)
	editConfig(p, h, func(config *tomledit.Document) { r.pointAt(config, m.BaseURL()) })
	return nil
}
