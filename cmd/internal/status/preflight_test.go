package status

import (
	"strings"
	"testing"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

func TestHealthSaysWhyNothingIsSkipped(t *testing.T) {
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
		dir := t.TempDir()
		record.NewLog(dir).Append(&c.review)
		h, err := ReadHealth(dir, &c.settings, time.Now())
		if err != nil || h.Reviews != 1 || len(h.Notices) != min(len(c.want), 1) || c.want != "" && !strings.Contains(h.Notices[0].Text, c.want) {
			t.Errorf("want %q, got %+v, %v", c.want, h, err)
		}
	}
}
