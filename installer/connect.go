package installer

import (
	"context"
	"errors"
	"fmt"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
)

// disconnect points Codex back upstream, for as long as the service is stopped.
func disconnect(ctx context.Context, h home.Home) error {
	return reconnect(ctx, h, func(p *plan.Plan, r receipt, m home.Manifest) error {
		p.Edit(h.CodexConfig(), 0o600, r.pointBack)
		m.Stopped, p.Dispensable = true, h.Dir
		writeJSON(p, h.Manifest(), m)
		return nil
	})
}

// connect points Codex at the proxy again, provided that it answers.
func connect(ctx context.Context, h home.Home) error {
	return reconnect(ctx, h, func(p *plan.Plan, r receipt, m home.Manifest) error {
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
		p.Edit(h.CodexConfig(), 0o600, func(config []byte) ([]byte, error) { return r.pointAt(config, m.BaseURL()) })
		return nil
	})
}

func reconnect(ctx context.Context, h home.Home, add func(*plan.Plan, receipt, home.Manifest) error) error {
	_, err := plan.Apply(ctx, h, func() (*plan.Plan, error) {
		r, err := requireReceipt(h)
		if err != nil {
			return nil, err
		}
		m, err := h.ReadManifest()
		if err != nil {
			return nil, err
		}
		p := &plan.Plan{Urgent: true}
		return p, add(p, r, m)
	})
	return err
}

// CheckConnection returns nil if a Codex with that config calls our proxy.
func CheckConnection(config usercodex.Config, m home.Manifest) error {
	switch {
	case m.Stopped:
		return hint.With(errors.New("the service is stopped, and Codex goes straight upstream"), "run `jevctl service start`")
	case config.BaseURL != m.BaseURL() && !leadsBack(config.BaseURL, m):
		return hint.With(errors.New("the "+baseURLName+" in Codex's config is not this proxy's"), "run `jevctl install --apply`")
	}
	return checkProvider(config)
}

func checkProvider(config usercodex.Config) error {
	if config.Provider != "" && config.Provider != "openai" {
		return hint.With(fmt.Errorf("with model_provider = %q in Codex's config, the proxy will not see those calls", config.Provider),
			"jevctl can route and report only the calls of Codex's own provider")
	}
	return nil
}
