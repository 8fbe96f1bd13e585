package status

import (
	"fmt"

	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/installer"
)

// nextStep is the first fault's fix, or else what comes next on the way to routing.
func (s *Status) nextStep() string {
	if len(s.Faults) > 0 {
		return s.Faults[0].Fix
	}
	r, p := s.Settings.Router, s.Settings.Preflight
	switch {
	case !s.Settings.Enabled:
		return "switch jevctl back on with `jevctl on`"
	case !s.HasKey:
		return "store your TypeSafe key with `jevctl key set`"
	case r.Mode != config.ModeOff && r.Send == config.SendNothing:
		return "let Jev see what you type, so that it can judge how hard it is: `jevctl config set router.send request`"
	case s.Routing.obstacle != nil:
		return fmt.Sprintf("%v; %s", s.Routing.obstacle, hint.Next(s.Routing.obstacle))
	case r.Mode == config.ModeShadow:
		return fmt.Sprintf("turn routing on with `jevctl router enable`; `jevctl router replay --send %s` first tries it on your past threads", r.Send)
	case !s.HooksTrusted:
		return "trust jevctl's hooks: " + installer.TrustStep
	case p.Mode == config.ModeShadow && p.AllowRemoteContext && s.Week.Eligible > 0:
		return "see whether routing pays with `jevctl report`, and whether Jev could stand in for Guardian with `jevctl preflight approve`"
	}
	return "see whether it pays with `jevctl report`"
}
