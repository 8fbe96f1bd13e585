package preflight

import (
	"slices"
	"strings"

	"jevctl/agent/store/config"
)

// EnforcementBlockers returns the settings that keep a candidate from being enforced, for a
// review of that source under the policy with that hash. An escalation needs its classes enabled, and any other action its tool.
func EnforcementBlockers(s *config.Settings, source, tool string, classes []string, policyHash string) (reasons []Reason) {
	p := s.Preflight
	unless := func(ok bool, reason Reason) {
		if !ok {
			reasons = append(reasons, reason)
		}
	}
	unless(p.Mode == config.ModeEnforce, ShadowMode)
	unless(len(classes) > 0 || slices.Contains(p.FastAllowTools, tool), ToolNotEnabled)
	unless(!slices.ContainsFunc(classes, func(class string) bool { return !slices.Contains(p.FastAllowClasses, class) }), ClassNotEnabled)
	unless(slices.Contains(p.ApprovedPolicyHashes, policyHash), PolicyNotApproved)
	unless(p.ApprovedQuestionHash == QuestionHash(s.Jev), QuestionsNotApproved)
	unless(s.Jev.Pinned(), ModelNotPinned)
	unless(source == SourceNative || p.AllowProxyEnforcement, ProxyNotAllowed)
	return reasons
}

// Active reports whether the preflight looks at reviews at all.
func Active(s *config.Settings) bool { return s.Enabled && s.Preflight.Mode != config.ModeOff }

// SourceOf returns the one source of envelopes that the settings accept.
func SourceOf(s *config.Settings) string {
	if s.Preflight.Source == config.SourceNative {
		return SourceNative
	}
	return SourceProxy
}

// NoticeTopic names the notice that a policy hash or a question hash is not approved.
func NoticeTopic(hash string) string { return "preflight-" + hash }

// ApproveCommand is the command that would approve again what the settings enable.
func ApproveCommand(s *config.Settings) string {
	if classes := s.Preflight.FastAllowClasses; len(classes) > 0 {
		return "`jevctl preflight approve --class " + strings.Join(classes, ",") + "`"
	}
	return "`jevctl preflight approve`"
}
