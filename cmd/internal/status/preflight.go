package status

import (
	"cmp"
	"slices"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// enforcementNotices says why a preflight that should enforce does not. It judges the
// latest review under today's settings, so that a notice goes as soon as it is dealt with.
func enforcementNotices(s *config.Settings, seen *record.Review) (notices []Problem) {
	if !preflight.Active(s) || s.Preflight.Mode != config.ModeEnforce {
		return nil
	}
	source, tool := preflight.SourceOf(s), cmp.Or(s.Preflight.FastAllowTools...)
	reasons := preflight.EnforcementBlockers(s, source, tool, s.Preflight.FastAllowClasses, cmp.Or(seen.PolicyHash, cmp.Or(s.Preflight.ApprovedPolicyHashes...)))
	if !s.Preflight.AllowRemoteContext {
		reasons = append(reasons, preflight.NoConsent)
	}
	for _, reason := range []preflight.Reason{preflight.UnknownVersion, preflight.ManagedRequirements, preflight.ApprovalReusable} {
		if source == preflight.SourceProxy && slices.Contains(seen.DeferReasons, string(reason)) {
			reasons = append(reasons, reason)
		}
	}
	for _, reason := range reasons {
		notices = append(notices, Problem{"Guardian reviews everything again, with Jev back in shadow: " + reason.Explain(), preflightRemedy(s, reason)})
	}
	return notices
}

func preflightRemedy(s *config.Settings, reason preflight.Reason) string {
	switch reason {
	case preflight.NoConsent:
		return "to consent, run `jevctl config set preflight.allow_remote_context true`"
	case preflight.ModelNotPinned:
		return "set jev.model to a version such as " + config.Default().Jev.Model
	case preflight.UnknownVersion:
		return "upgrade Codex to " + review.OldestVersion + " or later"
	case preflight.ManagedRequirements:
		return "`jevctl doctor` says which; under an administrator only the native module can enforce"
	case preflight.ApprovalReusable:
		return `use approval_policy = "on-request" in a thread that is not ephemeral`
	}
	return "review the evidence and approve with " + preflight.ApproveCommand(s)
}
