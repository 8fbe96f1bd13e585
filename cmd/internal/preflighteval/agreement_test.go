package preflighteval

import (
	"fmt"
	"strings"
	"testing"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// shadowed records n reviews of a class that Jev would allow and Guardian allowed, but for the change.
func shadowed(c Calibrator, class string, n int, change func(*record.Review)) {
	log := record.NewLog(c.Home.Records())
	for range n {
		r := &record.Review{
			Source: preflight.SourceProxy, Classes: []string{class}, PolicyHash: "policy", QuestionHash: preflight.QuestionHash(c.Settings.Jev),
			Eligible: true, Decision: "defer", Vector: vector(0), Guardian: &record.Guardian{Outcome: "allow"},
		}
		if change != nil {
			change(r)
		}
		log.Append(r)
	}
}

func TestAClassNeedsTwentyReviewsAndNoConflict(t *testing.T) {
	for name, test := range map[string]struct {
		last func(*record.Review)
		want string
	}{
		"twenty":            {nil, ""},
		"both object":       {func(r *record.Review) { r.Guardian.Outcome, r.Vector = "deny", vector(0.9) }, ""},
		"only Guardian":     {func(r *record.Review) { r.Guardian.Outcome = "deny" }, "Jev would allow 1 review that Guardian denied"},
		"no verdict":        {func(r *record.Review) { r.Guardian = nil }, "19 of the 20"},
		"Jev was not asked": {func(r *record.Review) { r.Vector = nil }, "19 of the 20"},
		"only observed":     {func(r *record.Review) { r.Eligible = false }, "19 of the 20"},
		"another class":     {func(r *record.Review) { r.Classes = []string{"read"} }, "19 of the 20"},
		"another policy":    {func(r *record.Review) { r.PolicyHash = "old" }, "19 of the 20"},
		"other rules":       {func(r *record.Review) { r.QuestionHash = "old" }, "19 of the 20"},
	} {
		c := calibrator(t)
		shadowed(c, "git-local", 1, test.last)
		shadowed(c, "git-local", 19, nil)
		p, err := Approval{Classes: []string{"git-local"}, AllowProxy: true}.Propose(c.Home, c.Settings)
		if err != nil || (test.want == "") != (len(p.Obstacles) == 0) || !strings.Contains(fmt.Sprint(p.Obstacles), test.want) {
			t.Fatalf("%s: got %+v, %v", name, p, err)
		}
		c.Settings.Preflight = p.Preflight
		if blockers := preflight.EnforcementBlockers(&c.Settings, preflight.SourceProxy, "exec_command", []string{"git-local"}, "policy"); len(blockers)+len(p.Preflight.FastAllowTools) > 0 {
			t.Errorf("%s: the proposal is %+v", name, p.Preflight)
		}
	}
}

func TestANewPolicyKeepsOnlyWhatHasEvidenceUnderIt(t *testing.T) {
	c := calibrator(t)
	shadowed(c, "git-local", NeededReviews, nil)
	shadowed(c, "git-fetch", NeededReviews, nil)
	old := &c.Settings.Preflight
	old.Mode, old.ApprovedQuestionHash = config.ModeEnforce, preflight.QuestionHash(c.Settings.Jev)
	old.FastAllowTools, old.FastAllowClasses = []string{"exec_command"}, []string{"read", "git-fetch"}
	for approved, want := range map[string]string{"old": "[] [git-fetch git-local] [policy]", "policy": "[exec_command] [read git-fetch git-local] [policy]"} {
		old.ApprovedPolicyHashes = []string{approved, "older"}
		p, err := Approval{Classes: []string{"git-local"}}.Propose(c.Home, c.Settings)
		if next := p.Preflight; err != nil || fmt.Sprint(next.FastAllowTools, next.FastAllowClasses, next.ApprovedPolicyHashes) != want {
			t.Errorf("with %s approved: got %+v, %v", approved, next, err)
		}
	}
}

func TestAnEscalationInTheHoldoutDoesNotEnableItsTool(t *testing.T) {
	c := &Calibration{Trials: []Trial{{Tool: "exec_command", Escalated: true, Proposed: preflight.Allow}}}
	if tools := c.allowedTools(); len(tools) > 0 {
		t.Errorf("got %v", tools)
	}
}
