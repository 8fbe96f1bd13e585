package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/notice"
	"jevctl/agent/util/git/gittest"
)

const guardianAllows = `{"outcome":"allow"}`

func shadow(p *config.Preflight) { p.Mode = config.ModeShadow }
func native(p *config.Preflight) { p.Source = config.SourceNative }

// pauseJev makes Jev's next answer wait at a gate.
func (r *rig) pauseJev() *agenttest.Gate {
	reply := agenttest.Harmless()
	reply.Gate = agenttest.NewGate()
	r.jev.Always(agenttest.Review, reply)
	return reply.Gate
}

func TestAFastAllowIsRecordedFirstAndOnlyAsMetadata(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	verdict, ok := review.ParseVerdict(r.pass(t.Context(), r.call("turn"), ""))
	if !ok || verdict.Outcome != "allow" || !strings.Contains(verdict.Rationale, "jevctl") || len(r.records) != 1 {
		t.Fatalf("got %+v with %d records", verdict, len(r.records))
	}
	if again := r.pass(t.Context(), r.call("turn"), guardianAllows); again != "" {
		t.Error("an approval was given twice")
	}
	got := r.written(1)[0]
	if got.Decision != "allow" || !got.Waited || got.TaskID != "task" || got.Vector == nil || got.JevInputTokens == nil ||
		slices.Contains([]string{got.PolicyHash, got.QuestionHash, got.ActionHash, got.SnapshotHash, got.AuthorizationHash}, "") {
		t.Errorf("got %+v", got)
	}
	text, _ := json.Marshal(got)
	for _, private := range []string{"build", r.workspace, agenttest.JevKey} {
		if bytes.Contains(text, []byte(private)) {
			t.Errorf("the record holds %q", private)
		}
	}
}

func TestShadowAddsNoWaitAndSumsGuardiansRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t, shadow)
	gate := r.pauseJev()
	verdicts := r.pass(t.Context(), r.call("turn"), "Let me look first.") +
		r.pass(t.Context(), r.call("turn", review.Item{Type: "custom_tool_call_output"}), `{"outcome":"deny","risk_level":"high","rationale":"private"}`)
	gate.Wait(t)
	gate.Release()
	got := r.written(1)[0]
	if g := got.Guardian; verdicts != "" || got.Candidate != "allow" || got.Decision != "defer" || got.Waited ||
		g.Outcome != "deny" || g.RiskLevel != "high" || g.Requests != 2 || *g.Input != 200 || g.Cached != nil || *g.ElapsedMS < 1000 {
		t.Errorf("got %+v with %+v", got, g)
	}
}

type panicking struct{}

func (panicking) Ask(context.Context, jev.Request) (jev.Response, error) { panic("broken") }

func TestWhatOnlyTheProxyKnowsDefers(t *testing.T) {
	t.Parallel()
	for reason, prepare := range map[preflight.Reason]func(*rig, *codex.Call){
		preflight.ManagedRequirements: func(r *rig, _ *codex.Call) { r.managed.Store(true) },
		preflight.UnknownVersion:      func(_ *rig, c *codex.Call) { c.Header.Set("Version", "0.155.1") },
		preflight.ApprovalReusable:    func(_ *rig, c *codex.Call) { c.Header.Set("Version", agenttest.OldCodex) },
		preflight.Subagent:            func(_ *rig, c *codex.Call) { c.Header.Set("X-Codex-Parent-Thread-Id", "sub-agent") },
		preflight.UnknownLayout:       func(_ *rig, c *codex.Call) { c.Body = bytes.Replace(c.Body, []byte(`"deny"`), []byte(`"ask"`), 1) },
		preflight.FollowUp:            func(r *rig, c *codex.Call) { *c = *r.call("turn", review.Item{Type: "custom_tool_call"}) },
		preflight.StateTooLarge: func(_ *rig, c *codex.Call) {
			c.Body = append(c.Body, bytes.Repeat([]byte(" "), preflight.MaxEnvelopeBytes)...)
		},
		preflight.AuditUnavailable: func(r *rig, _ *codex.Call) { r.commit = func() error { return errors.New("disk full") } },
		preflight.InternalError:    func(r *rig, _ *codex.Call) { r.engine.Jev = panicking{} },
	} {
		r := newRig(t, nil)
		call := r.call("turn")
		prepare(r, call)
		verdict := r.pass(t.Context(), call, guardianAllows)
		if got := r.written(1)[0]; verdict != "" || got.Decision != "defer" || got.Reason != string(reason) || got.Guardian.Outcome != "allow" {
			t.Errorf("%s: verdict %q, record %+v", reason, verdict, got)
		}
	}
}

func TestALaterCodexMayBeAnsweredUnderOnRequest(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]bool{`"on-request"`: true, `{"granular":{}}`: false} {
		r := newRig(t, nil)
		history := filepath.Join(r.Home.Codex, "sessions/2027/01/01/rollout-1-"+thread+".jsonl")
		if err := home.WriteFile(history, []byte(`{"type":"turn_context","payload":{"turn_id":"task","approval_policy":`+policy+`}}`)); err != nil {
			t.Fatal(err)
		}
		call := r.call("turn")
		call.Header.Set("Version", "0.190.0")
		call.Meta.ParentTurnID = "task"
		if verdict := r.pass(t.Context(), call, guardianAllows); (verdict != "") != want {
			t.Errorf("%s: %+v", policy, r.written(1))
		}
	}
}

func TestAReturnToShadowIsHeardOnce(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*config.Preflight){
		"Guardian's policy": func(p *config.Preflight) { p.ApprovedPolicyHashes = nil },
		"the fixed rules":   func(p *config.Preflight) { p.ApprovedQuestionHash = "old" },
		"":                  func(p *config.Preflight) { shadow(p); p.ApprovedPolicyHashes = nil },
	} {
		r := newRig(t, change)
		var heard []notice.Notice
		for _, turn := range []string{"one", "two"} {
			r.pass(t.Context(), r.call(turn), guardianAllows)
			heard = append(heard, notice.Deliver(r.Home)...)
		}
		r.written(2)
		heard = append(heard, notice.Deliver(r.Home)...)
		if len(heard) != min(len(want), 1) || !strings.Contains(fmt.Sprint(heard), want) {
			t.Errorf("want %q, heard %v", want, heard)
		}
	}
}

func TestOtherCallsAreLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	classifier, unlabelled, headerless := r.call("a"), r.call("b"), r.call("c")
	classifier.Kind, unlabelled.Meta.ThreadSource, headerless.Kind = codex.KindClassifier, "user", codex.KindOther
	for _, call := range []*codex.Call{classifier, unlabelled, headerless} {
		if verdict, after := r.Review(t.Context(), call); verdict != "" || after != nil {
			t.Errorf("%+v was taken for a review", call.Meta)
		}
	}
	r.written(0)
}

func TestAChangeDuringTheReviewWins(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*rig, context.CancelFunc){
		"off":          func(r *rig, _ context.CancelFunc) { r.set(config.Settings{}) },
		"user message": func(r *rig, _ context.CancelFunc) { r.spoken.Add(1) },
		"interrupt":    func(_ *rig, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name+" while Jev thinks", func(t *testing.T) {
			r := newRig(t, nil)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.jev.Handle(agenttest.Review, func(*agenttest.JevRequest) agenttest.JevReply {
				change(r, cancel)
				return agenttest.Harmless()
			})
			if verdict := r.pass(ctx, r.call("turn"), guardianAllows); verdict != "" || r.written(1)[0].Decision != "defer" {
				t.Errorf("verdict %q, records %+v", verdict, r.records)
			}
		})
		t.Run(name+" while the audit is synced", func(t *testing.T) {
			r := newRig(t, nil)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.commit = func() error { change(r, cancel); return nil }
			verdict := r.pass(ctx, r.call("turn"), guardianAllows)
			got := r.written(2)
			if last := got[1]; verdict != "" || last.Withdraws != "allow" || last.Decision != "defer" || last.Guardian.Outcome != "allow" {
				t.Errorf("verdict %q, records %+v", verdict, got)
			}
			var reviews, skipped int
			for _, review := range got {
				r, s := review.Counts()
				reviews, skipped = reviews+r, skipped+s
			}
			if reviews != 1 || skipped != 0 {
				t.Errorf("counted as %d reviews, %d skipped", reviews, skipped)
			}
		})
	}
}

func TestEachFaultOfJevLeavesTheReviewToGuardian(t *testing.T) {
	t.Parallel()
	for _, fault := range agenttest.JevFaults() {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, func(p *config.Preflight) {
				if fault == agenttest.Hang || fault == agenttest.Drip {
					p.Timeout.Duration = time.Second
				}
			})
			reply := agenttest.Harmless()
			reply.Fault = fault
			r.jev.Always(agenttest.Review, reply)
			verdict := r.pass(t.Context(), r.call("turn"), guardianAllows)
			got := r.written(1)[0]
			// On a very busy machine, the short deadline ends before Jev is asked.
			reason := preflight.Reason(got.Reason)
			failed := reason.Stage() == preflight.StageJev || reason == preflight.Reason(rules.Unfinished)
			if verdict != "" || !failed || got.Guardian.Outcome != "allow" || len(r.jev.Requests()) > 1 {
				t.Errorf("verdict %q, record %+v", verdict, got)
			}
		})
	}
}

func TestRepeatedFailuresOpenTheBreaker(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.jev.Always(agenttest.Review, agenttest.JevReply{Fault: agenttest.Malformed})
	const reviews = 8
	for i := range reviews {
		r.pass(t.Context(), r.call(fmt.Sprint("turn-", i)), guardianAllows)
	}
	if r.written(reviews); len(r.jev.Requests()) == reviews {
		t.Error("every review waited for a Jev that is down")
	}
}

func TestParallelReviewsDoNotQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	gate := r.pauseJev()
	const reviews = 4
	var all sync.WaitGroup
	for i := range reviews {
		all.Go(func() { r.pass(t.Context(), r.call(fmt.Sprint("turn-", i)), guardianAllows) })
	}
	r.jev.WaitRequests(agenttest.Review, reviews)
	gate.Release()
	all.Wait()
	for _, got := range r.written(reviews) {
		if got.Decision != "allow" {
			t.Errorf("deferred for %v", got.DeferReasons)
		}
	}
}

func TestOpenReviewsAreBoundedAndAllRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	for i := range maxOpen + 1 {
		call := r.call(fmt.Sprint("turn-", i))
		call.Body = []byte("{}")
		r.Review(t.Context(), call) // Guardian never answers
	}
	r.Close(t.Context())
	if got := r.written(maxOpen + 1)[0]; got.Reason != string(preflight.InternalError) {
		t.Errorf("the review past the limit got %+v", got)
	}
}

func TestNativeAnswerIsBoundAndGivenOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, native)
	line := preflight.Example(r.workspace)
	if d := r.serve(line); d.Decision != preflight.Allow || d.RequestID != "example-review" || d.SnapshotHash != preflight.Hash(line) {
		t.Errorf("got %+v", d)
	}
	if d := r.serve(line); d.Decision != preflight.Defer || len(r.jev.Requests()) != 1 {
		t.Errorf("asked again, got %+v", d)
	}
	r.written(1)
}

func TestNativeDeferralIsPairedAndNeverAnsweredByTheProxy(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(p *config.Preflight) { native(p); shadow(p) })
	gate := r.pauseJev()
	d := r.serve(preflight.Example(r.workspace))
	verdict := r.pass(t.Context(), r.call("turn"), guardianAllows)
	gate.Release()
	if got := r.written(1)[0]; d.Decision != preflight.Defer || verdict != "" || got.ReviewID != "example-review" ||
		got.Candidate != "allow" || got.GuardianTurnID != "turn" || got.Guardian.Outcome != "allow" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyTheChosenSourceDecides(t *testing.T) {
	t.Parallel()
	proxied, patched := newRig(t, nil), newRig(t, native)
	line := preflight.Example(proxied.workspace)
	for _, line := range [][]byte{line, bytes.Replace(line, []byte(preflight.SourceNative), []byte(preflight.SourceProxy), 1)} {
		if d := proxied.serve(line); d.Reason != preflight.OtherSource {
			t.Errorf("the socket got %+v", d)
		}
	}
	verdict := patched.pass(t.Context(), patched.call("turn"), guardianAllows)
	if got := patched.written(1)[0]; verdict != "" || got.Reason != string(preflight.OtherSource) || len(patched.jev.Requests())+len(proxied.jev.Requests()) > 0 {
		t.Errorf("verdict %q, record %+v", verdict, got)
	}
}

func TestTheFoldersThatANativeReviewLeavesOutComeFromTheHistory(t *testing.T) {
	private := t.TempDir()
	for added, want := range map[string]preflight.Reason{
		t.TempDir(): preflight.LowRiskCompliant, private: preflight.ExcludedFolder, "no history": preflight.ExcludedFolder,
	} {
		r := newRig(t, native)
		settings := r.Current().Settings
		settings.Privacy.Exclude = []string{private}
		r.set(settings)
		r.example.TaskID, r.Home.Codex = "turn", t.TempDir()
		if filepath.IsAbs(added) {
			gittest.Write(t, r.Home.Codex, map[string]string{"sessions/2026/05/01/rollout-x-" + thread + ".jsonl": fmt.Sprintf(
				`{"type":"turn_context","payload":{"turn_id":"turn","sandbox_policy":{"writable_roots":[%q]}}}`, added)})
		}
		line, _ := json.Marshal(r.example)
		if d := r.serve(line); d.Reason != want || (len(r.jev.Requests()) > 0) != (want == preflight.LowRiskCompliant) {
			t.Errorf("with %s: deferred for %v", added, d.DeferReasons)
		}
	}
}
