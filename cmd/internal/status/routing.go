package status

import (
	"context"

	"jevctl/agent/router/checkup"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/installer"
)

// Routing is what is routed down to what, or would be once the router is enabled.
type Routing struct {
	// Baseline and Lighter are "MODEL:EFFORT", and empty if nothing can be routed.
	Baseline string   `json:"baseline"`
	Lighter  []string `json:"lighter"`
	// Description words those two as "A down to B or C".
	Description string `json:"-"`
	// Stopped means that the router is enabled, but a fault keeps it from routing.
	Stopped bool `json:"stopped"`

	// obstacle is why `jevctl router enable` would refuse.
	obstacle error
}

func (s *Status) noteRouting(ctx context.Context, h home.Home) {
	mode := s.Settings.Router.Mode
	if mode == config.ModeOff || !s.Settings.Enabled {
		return
	}
	r := checkup.Examine(ctx, h, s.Settings, usercodex.Find(h))
	if r.Lineup != nil {
		s.Routing.Baseline, s.Routing.Description = r.Lineup.Baseline.Pair.String(), r.Lineup.String()
		for _, option := range r.Lineup.Lighter() {
			s.Routing.Lighter = append(s.Routing.Lighter, option.Pair.String())
		}
	}
	switch {
	case mode == config.ModeActive:
		s.Routing.Stopped = r.Stopped != nil || !s.Connected || !s.Running()
		if s.Connected { // otherwise that fault has been named, and comes first
			s.fault(r.Stopped)
		}
		s.note(r.Outdated)
	case r.Lineup == nil:
		s.Routing.obstacle = r.Stopped
	default:
		s.note(r.Stopped)
		// The first release wrote this scope into every home.
		if s.Settings.Router.Scope == config.ScopeCall {
			if _, lineup, err := installer.DefaultLineup(ctx, h, s.Settings); err == nil {
				s.Routing.obstacle = installer.RequireProof(ctx, h, lineup)
			}
		}
	}
}
