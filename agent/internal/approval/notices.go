package approval

import (
	"log/slog"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/notice"
)

// announce tells a user who enforces, once for each new policy or set of rules, that reviews are back in shadow.
func (s *Service) announce(settings *config.Settings, d preflight.Decision) {
	if settings.Preflight.Mode != config.ModeEnforce || d.DefersFor(preflight.InvalidEnvelope, preflight.OtherSource) {
		return
	}
	var hash, cause string
	switch {
	case d.DefersFor(preflight.QuestionsNotApproved):
		hash, cause = d.QuestionHash, "the fixed rules, Jev's questions or its model have changed"
	case d.DefersFor(preflight.PolicyNotApproved):
		hash, cause = d.PolicyHash, "Guardian's policy has changed"
	default:
		return
	}
	err := notice.Post(s.options.Home, notice.Notice{
		Topic: preflight.NoticeTopic(hash), Fix: preflight.ApproveCommand(settings) + " shows what enforcing again would take",
		Text: "the preflight is back in shadow, because " + cause + " since you approved it",
	})
	if err != nil {
		slog.Warn("could not leave a notice", "error", err)
	}
}
