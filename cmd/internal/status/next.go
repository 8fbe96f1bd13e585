package status

import (
	"context"
	"fmt"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/installer"
)

const (
	keyStep     = "store your TypeSafe key with `jevctl key set`"
	consentStep = "let the router send Jev facts about each call, with no prompt, command, path or output: `jevctl config set router.send facts`"

	// shadowCalls is a few tasks' worth: enough to see in a report what Jev would choose.
	shadowCalls = 50
)

// nextStep is the first fault's fix, or else the next stage of the rollout.
func (s *Status) nextStep(ctx context.Context, h home.Home) string {
	if len(s.Faults) > 0 {
		return s.Faults[0].Fix
	}
	r, p := s.Settings.Router, s.Settings.Preflight
	promoting := r.Mode == config.ModeShadow
	switch {
	case !s.Settings.Enabled:
		return "switch jevctl back on with `jevctl on`"
	case !s.HasKey:
		return keyStep
	case r.Mode != config.ModeOff && r.Send == config.SendNothing:
		return consentStep
	case promoting && s.Week.Scored < shadowCalls:
		return fmt.Sprintf("work in Codex as usual, to gather shadow evidence (%d of %d calls scored)", s.Week.Scored, shadowCalls)
	case promoting && r.Scope == config.ScopeCall && !proven(ctx, h, s.Settings):
		return "read `jevctl report`, then prove that your account can switch models with `jevctl router probe`"
	case !s.HooksTrusted:
		return "trust jevctl's hooks: " + installer.TrustStep
	case promoting:
		return "route calls with `jevctl router enable`"
	case p.Mode == config.ModeShadow && s.Week.Reviews > 0 && !p.AllowRemoteContext:
		return "let the preflight send Jev what Guardian sees: `jevctl config set preflight.allow_remote_context true`"
	case p.Mode == config.ModeShadow && s.Week.Eligible > 0:
		return "weigh the evidence for skipping Guardian with `jevctl preflight approve`"
	}
	return "see whether it pays with `jevctl report`"
}

func proven(ctx context.Context, h home.Home, settings *config.Settings) bool {
	_, lineup, err := installer.DefaultLineup(ctx, h, settings)
	return err == nil && installer.RequireProof(ctx, h, lineup) == nil
}
