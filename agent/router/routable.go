package router

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
)

// Skip returns why no call of that kind needs a look under these settings, or "".
func Skip(s *config.Settings, kind codex.Kind) string {
	switch {
	case !s.Enabled:
		return ReasonOff
	case s.Router.Mode == config.ModeOff:
		return ReasonRouterOff
	case !kind.Loop():
		return ReasonNotRoutable
	case s.Router.Send == config.SendNothing && !Acts(s):
		return ReasonNoConsent
	}
	return ""
}

// Acts reports whether these settings can change a call, which must then wait for its decision.
func Acts(s *config.Settings) bool {
	return s.Enabled && s.Router.Mode == config.ModeActive && s.Jev.Pinned()
}

// Baseline is the pair that means "route me". Its model is empty only if neither router.baseline
// nor the terra tier names one, and the catalogue, which may be nil, has none.
func Baseline(s *config.Settings, catalogue codex.Catalogue) codex.Pair {
	if model, effort, ok := strings.Cut(s.Router.Baseline, ":"); ok {
		return codex.Pair{Model: model, Effort: effort}
	}
	return pairOf(ResolveTiers(s.Router.Tiers, catalogue).Terra)
}

// MayRoute tells the hook whether Jev may move the calls of a turn that asks for that pair, by
// the rules that a Session applies. A model or effort that is not known is taken to match.
func MayRoute(s *config.Settings, sessionID string, asked codex.Pair, folders ...string) bool {
	matches := func(a, b string) bool { return a == b || a == "" || b == "" }
	baseline := Baseline(s, nil)
	return Acts(s) && matches(asked.Model, baseline.Model) && matches(asked.Effort, baseline.Effort) &&
		withoutConsent(s, folders) == "" && !inControlGroup(s, sessionID)
}

// withoutConsent returns why Jev may hear nothing of a thread that works in those folders, or "".
func withoutConsent(s *config.Settings, folders []string) string {
	switch {
	case s.Router.Send == config.SendNothing:
		return ReasonNoConsent
	case privacy.Excluded(s.Privacy.Exclude, folders...):
		return ReasonExcluded
	}
	return ""
}

// inControlGroup goes by the id of the user's thread, which its spawned agents share.
func inControlGroup(s *config.Settings, sessionID string) bool {
	sum := sha256.Sum256([]byte(sessionID))
	return float64(binary.BigEndian.Uint32(sum[:]))/(1<<32) < s.Router.ControlShare
}
