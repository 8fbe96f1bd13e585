package status

import (
	"strings"
	"testing"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

func TestActivitySaysWhyNothingIsSkipped(t *testing.T) {
	enforcing, approved := config.Default(), preflight.Hash([]byte("a policy"))
	p := &enforcing.Preflight
	p.Mode, p.AllowRemoteContext, p.AllowProxyEnforcement, p.FastAllowTools = config.ModeEnforce, true, true, []string{review.ToolExec}
	p.ApprovedPolicyHashes, p.ApprovedQuestionHash = []string{approved}, preflight.QuestionHash(enforcing.Jev)
	otherModel := enforcing
	otherModel.Jev.Model = "jev-1.13.0"
	for _, c := range []struct {
		settings config.Settings
		review   record.Review
		want     string
	}{
		{enforcing, record.Review{Eligible: true, PolicyHash: approved}, ""},
		{config.Default(), record.Review{Eligible: true, PolicyHash: "new"}, ""},
		{config.Default(), record.Review{Reason: "escalated"}, ""},
		{enforcing, record.Review{Eligible: true, PolicyHash: "new"}, "back in shadow: Guardian's policy"},
		{otherModel, record.Review{Eligible: true, PolicyHash: approved}, "back in shadow: the questions"},
		{enforcing, record.Review{Eligible: true, PolicyHash: approved, DeferReasons: []string{"unknown_codex_version"}}, "this Codex version"},
	} {
		h := home.Home{Dir: t.TempDir()}
		record.NewLog(h.Records()).Append(&c.review)
		week, notices, err := ReadActivity(h, &c.settings)
		if err != nil || week.Reviews != 1 || len(notices) != min(len(c.want), 1) || c.want != "" && !strings.Contains(notices[0].Text, c.want) {
			t.Errorf("want %q, got %+v, %v", c.want, notices, err)
		}
	}
}
