package status

import (
	"cmp"
	"slices"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// recent is the time over which Health looks at the records.
const recent = 7 * 24 * time.Hour

// Health is what the last week's reviews say about the preflight.
type Health struct {
	Reviews, Eligible, Skipped int
	// Notices is empty when there is nothing to tell.
	Notices []Problem
}

// ReadHealth reads the records in dir. It needs no agent.
func ReadHealth(dir string, s *config.Settings, now time.Time) (Health, error) {
	var h Health
	var latest *record.Review
	err := record.ReadKind(dir, record.Period{Since: now.Add(-recent)}, func(r *record.Review) {
		reviews, skipped := r.Counts()
		if h.Skipped += skipped; reviews == 0 {
			return
		}
		if h.Reviews++; r.Eligible {
			h.Eligible++
		}
		if r.PolicyHash != "" && (latest == nil || !r.Time.Before(latest.Time)) {
			latest = r
		}
	})
	if err != nil || !preflight.Active(s) {
		return h, err
	}
	if s.Preflight.Mode == config.ModeEnforce {
		for _, reason := range blockers(s, latest) {
			h.Notices = append(h.Notices, Problem{"Guardian reviews everything again, with Jev back in shadow: " + reason.Explain(), preflightRemedy(s, reason)})
		}
	}
	return h, nil
}

// blockers judges the latest review under today's settings, so that a notice goes as soon as it is dealt with.
func blockers(s *config.Settings, latest *record.Review) []preflight.Reason {
	seen := cmp.Or(latest, &record.Review{})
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
	return reasons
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
