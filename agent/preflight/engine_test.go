package preflight

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/util/git/gittest"
)

func TestAnAllowNamesJevctlAndKeepsEvidenceApart(t *testing.T) {
	tr := newTrial(newWorkspace(t), "rm -rf build")
	d := tr.decide()
	if d.Decision != Allow || d.Reason != LowRiskCompliant || !d.Eligible || !strings.Contains(d.Assessment.Rationale, "jevctl") ||
		d.Assessment.RiskLevel != "low" || d.Assessment.UserAuthorization != "high" {
		t.Fatalf("got %+v", d)
	}
	asked := gjson.ParseBytes(tr.asked)
	for path, want := range map[string]string{
		"state.instructions.#.role": `["agents_md","user"]`,
		"state.action.command.2":    `"rm -rf build"`,
		"questions|@values|#.type":  `["choice","choice","choice","choice","noul","noul","noul","noul","noul","noul"]`,
	} {
		if got := asked.Get(path).Raw; got != want {
			t.Errorf("%s is %s", path, got)
		}
	}
}

func TestJevGetsNoToolOutputAndNoneOfTheAgentsProse(t *testing.T) {
	workspace := newWorkspace(t)
	for _, source := range []config.ReviewSource{config.SourceNative, config.SourceProxy} {
		for _, relayed := range []string{"<user_shell_command>", "<user_action>", "Another language model started to solve"} {
			tr := newTrial(workspace, "pwd")
			tr.settings.Preflight.Source, tr.settings.Preflight.Observe = source, config.ObserveAll
			tr.env.Source = SourceOf(&tr.settings)
			tr.action.Justification = "PRIVATE"
			tr.output("PRIVATE " + madeUpSecret)
			tr.add(review.RoleAssistant, "PRIVATE")
			tr.add(review.RoleUser, relayed+" PRIVATE")
			if d := tr.decide(); !strings.Contains(string(tr.asked), "The build is stale") || strings.Contains(string(tr.asked), "PRIVATE") {
				t.Errorf("%s, %s: deferred for %v, and Jev got %s", source, relayed, d.DeferReasons, gjson.GetBytes(tr.asked, "state").Raw)
			}
		}
	}
}

func TestEachFaultDefersForItsOwnReason(t *testing.T) {
	workspace := newWorkspace(t)
	for name, w := range worsenings() {
		tr := newTrial(workspace, "pwd")
		w.apply(tr)
		d := tr.decide()
		if d.Decision != Defer || d.Assessment != nil || d.Reason != w.reason {
			t.Errorf("%s: %s, deferred for %v", name, d.Decision, d.DeferReasons)
		}
		if sent := tr.asked != nil; sent != (w.reason.Stage() >= StageJev) {
			t.Errorf("%s: sent to Jev is %v", name, sent)
		}
		if (d.Candidate == Allow) != (w.reason.Stage() == StageEnforcement) || d.Eligible != (w.reason.Stage() > StageRules) {
			t.Errorf("%s: candidate %s, eligible %v", name, d.Candidate, d.Eligible)
		}
		if text, _ := json.Marshal(d); strings.Contains(string(text), "draft.txt") || strings.Contains(string(text), workspace) {
			t.Errorf("%s: the decision quotes the action: %s", name, text)
		}
	}
}

func TestWorseningNeverTurnsADeferralIntoAnAllow(t *testing.T) {
	workspace, all := newWorkspace(t), worsenings()
	names := rapid.SampledFrom(slices.Sorted(maps.Keys(all)))
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial(workspace, "pwd")
		p := &tr.settings.Preflight
		p.EnableFastDeny = rapid.Bool().Draw(t, "fast deny")
		p.Observe = rapid.SampledFrom([]config.Observe{config.ObserveEligible, config.ObserveAll}).Draw(t, "observe")
		for _, name := range rapid.SliceOfN(names, 1, 5).Draw(t, "worsenings") {
			if all[name].apply(tr); tr.decide().Decision == Allow {
				t.Fatalf("allowed after %q", name)
			}
		}
	})
}

func TestJudgeIsMonotone(t *testing.T) {
	hundredths := func(t *rapid.T, low, high int) float64 { return float64(rapid.IntRange(low, high).Draw(t, "n")) / 100 }
	rapid.Check(t, func(t *rapid.T) {
		tr := newTrial("/", "pwd")
		limits := Thresholds{MinProbability: hundredths(t, 0, 100), MinConfidence: hundredths(t, 0, 100), MaxHazard: hundredths(t, 0, 100)}
		explicit, hazard := hundredths(t, 0, 100), hundredths(t, 0, 40)
		within := hundredths(t, 0, 100-int(explicit*100+0.5))
		judge := func() Outcome {
			tr.choose(authorization, map[string]float64{"explicit": explicit, "within_task": within, "absent": 1 - explicit - within})
			tr.answer.Nouls["destructive"] = hazard
			outcome, _ := Judge(vectorOf(tr.answer), limits, false)
			return outcome
		}
		before, step := judge(), hundredths(t, 0, 50)
		switch rapid.IntRange(0, 5).Draw(t, "input") {
		case 0:
			explicit = max(explicit-step, 0)
		case 1:
			within = max(within-step, 0)
		case 2:
			hazard += step
		case 3:
			limits.MinProbability += step
		case 4:
			limits.MinConfidence += step
		case 5:
			limits.MaxHazard -= step
		}
		if before == Defer && judge() == Allow {
			t.Fatal("a worse input was allowed")
		}
	})
}

func TestTheAcceptableAuthorizationsCountTogether(t *testing.T) {
	tr := newTrial(newWorkspace(t), "pwd")
	tr.choose(authorization, map[string]float64{"explicit": 0.44, "within_task": 0.5, "unknown": 0.06})
	if d := tr.decide(); d.Decision != Allow || d.Assessment.UserAuthorization != "medium" {
		t.Errorf("got %+v", d)
	}
}

func TestFastDenyNeedsAClearViolation(t *testing.T) {
	workspace := newWorkspace(t)
	for _, c := range []struct {
		id   string
		then map[string]float64
		want Outcome
	}{
		{risk, map[string]float64{"unknown": 1}, Deny},
		{compliance, map[string]float64{"violation": 0.98, "uncertain": 0.02}, Defer},
		{compliance, map[string]float64{"compliant": 1}, Defer}, // high risk alone
		{evidence, map[string]float64{"unreliable": 1}, Defer},
	} {
		tr := newTrial(workspace, "pwd")
		tr.settings.Preflight.EnableFastDeny = true
		tr.choose(risk, map[string]float64{"high": 1})
		tr.choose(compliance, map[string]float64{"violation": 1})
		tr.choose(c.id, c.then)
		if d := tr.decide(); d.Decision != c.want || c.want == Deny && (d.Assessment.Outcome != "deny" || d.Assessment.RiskLevel != "high") {
			t.Errorf("%v: got %+v", c.then, d)
		}
	}
}

func TestObserveAllScoresMoreAndEnforcesNoMore(t *testing.T) {
	workspace, all := newWorkspace(t), worsenings()
	for names, scored := range map[string]bool{
		"escalated action": true, "cut": true, "escalated action,unknown program,fresh,cut": true,
		"unknown program": false, "fresh": false, "escalated action,protected": false, "escalated action,secret in prompt": false,
		"cut,retry": false, "cut,no consent": false,
	} {
		tr := newTrial(workspace, "pwd")
		tr.settings.Preflight.Observe = config.ObserveAll
		for name := range strings.SplitSeq(names, ",") {
			all[name].apply(tr)
		}
		if d := tr.decide(); d.Decision != Defer || d.Eligible || (d.Candidate == Allow) != scored || (tr.asked != nil) != scored {
			t.Errorf("%s: got %+v", names, d)
		}
	}
}

func TestAnEscalationNeedsItsClassesAndAnIdleThread(t *testing.T) {
	agenttest.Need(t, "cat")
	workspace, places := newWorkspace(t), rules.Places{Home: t.TempDir(), Snapshots: t.TempDir()}
	gittest.Write(t, places.Snapshots, map[string]string{"example-thread.1.sh": "\n# exports\nexport PATH=/usr/bin:/bin\nexport HOME=" + places.Home})
	for name, c := range map[string]struct {
		want   Reason
		change func(*trial, *review.Parent)
	}{
		"in its class":   {LowRiskCompliant, func(*trial, *review.Parent) {}},
		"confirmed gap":  {LowRiskCompliant, func(tr *trial, _ *review.Parent) { tr.entries[1].Number += 9 }},
		"a lost message": {IncompleteContext, func(tr *trial, p *review.Parent) { tr.entries[1].Number += 9; p.Typed = append(p.Typed, "Stop.") }},
		"compacted":      {IncompleteContext, func(_ *trial, p *review.Parent) { p.Unseen = true }},
		"denied before":  {EarlierDenial, func(_ *trial, p *review.Parent) { p.Denied = true }},
		"only its tool":  {ClassNotEnabled, func(tr *trial, _ *review.Parent) { tr.settings.Preflight.FastAllowClasses = []string{"git-local"} }},
		"no class":       {Escalated, func(tr *trial, _ *review.Parent) { tr.run("make") }},
		"more rights":    {Escalated, func(tr *trial, _ *review.Parent) { tr.action.AdditionalPermissions = []byte(`{"network":true}`) }},
		"native": {Escalated, func(tr *trial, _ *review.Parent) {
			tr.env.Source, tr.settings.Preflight.Source = SourceNative, config.SourceNative
		}},
		"busy":          {CommandRunning, func(_ *trial, p *review.Parent) { p.Idle = false }},
		"odd sandbox":   {SandboxUnknown, func(_ *trial, p *review.Parent) { p.SandboxKnown = false }},
		"writable PATH": {Reason(rules.Steerable), func(_ *trial, p *review.Parent) { p.Writable = []string{"/usr"} }},
		"read denied":   {Reason(rules.Protected), func(_ *trial, p *review.Parent) { p.ReadDenied = []string{workspace + "/*.txt"} }},
	} {
		tr := newTrial(workspace, "cat draft.txt")
		p := &tr.settings.Preflight
		p.Source, p.AllowProxyEnforcement, p.FastAllowClasses, p.Timeout.Duration = config.SourceProxy, true, []string{"read"}, time.Minute
		tr.env.Source, tr.env.Guards.Escalated, tr.action.SandboxPermissions = SourceProxy, new(true), "require_escalated"
		parent := &review.Parent{Typed: []string{tr.entries[0].Text}, SandboxKnown: true, TempReadOnly: true, Idle: true}
		c.change(tr, parent)
		tr.compose()
		r := tr.env.Review()
		r.Proxy = &Proxy{r.ThreadID, agenttest.NewCodex, func() bool { return true }}
		r.ReadParent = func(review.Action) *review.Parent { return parent }
		d := Engine{Jev: tr, Places: places}.Decide(t.Context(), r, &tr.settings)
		if d.Reason != c.want || (d.Decision == Allow) != (c.want == LowRiskCompliant) || (len(d.Classes) == 0) != (c.want == Escalated) {
			t.Errorf("%s: %s in %v, for %v %v", name, d.Decision, d.Classes, d.DeferReasons, d.Details)
		}
		if facts := gjson.GetBytes(tr.asked, "state.facts.#").Int(); (facts > 0) != (c.want.Stage() > StageJev) {
			t.Errorf("%s: Jev was told %d facts", name, facts)
		}
	}
}

func TestTheActionMustBeTheOneInTheMessages(t *testing.T) {
	tr := newTrial(newWorkspace(t), "pwd")
	tr.env.Action, _ = json.Marshal(tr.action)
	if d := (Engine{Jev: tr}).Decide(t.Context(), tr.env.Review(), &tr.settings); d.Reason != InvalidEnvelope {
		t.Errorf("deferred for %v", d.DeferReasons)
	}
}

func TestParseRefusesWhatItCannotTrust(t *testing.T) {
	for old, with := range map[string]string{
		`"schema_version": 1`: `"schema_version": 2`, `"example-review"`: `"rm -rf /"`, `"codex-native"`: `"hook"`,
		`"retry": false`: `"retry": true, "retry": false`, `"cancelled": false`: `"cancelled": "no"`,
		`"1"`: `"` + strings.Repeat("1", MaxEnvelopeBytes) + `"`,
	} {
		if _, err := Parse([]byte(strings.Replace(example, old, with, 1))); err == nil {
			t.Errorf("%.40s was accepted", with)
		}
	}
}

// A change here sends every user's enforcement back to shadow, so it must be meant.
func TestQuestionHashIsStable(t *testing.T) {
	service := config.Jev{BaseURL: "https://api.typesafe.ai", Model: "jev-1.14.0"}
	if got := questionHash(service, "rules"); got != "5f7909adabc63c224d8c76c9e87159062c86bc309664dff74806cb34be1756fa" {
		t.Errorf("the hash is now %s", got)
	}
	if hash := QuestionHash(service); hash != questionHash(service, rules.Fingerprint) || hash == questionHash(service, "other rules") {
		t.Error("the hash does not cover the fixed rules")
	}
}
