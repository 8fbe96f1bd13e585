package gateway_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

func choices(labels ...string) (replies []agenttest.JevReply) {
	for _, label := range labels {
		replies = append(replies, agenttest.Choose(label))
	}
	return replies
}

func TestAToolLoopRunsOnWhatJevChose(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Script(agenttest.Route, choices("luna", "sol", "terra")...)
	for _, c := range []agenttest.Call{loop(), loop(1), loop(1, 0)} {
		if got := r.call(c); got.header.Get("Openai-Model") != "gpt-6.1-terra" {
			t.Errorf("Codex is told that %q served it", got.header.Get("Openai-Model"))
		}
	}
	r.expectSent(luna, sol, terra)
	r.expect(luna+" jev  completed", sol+" jev  completed", terra+" jev  completed")
	first, second := r.records()[0], r.records()[1]
	if first.Switched || !second.Switched || second.CallIndex != 2 || second.StepType != "tool_step" || second.Tier != "sol" ||
		second.Input == nil || second.JevInputTokens == nil || second.JevResolvedVersion != "jev-1.14.0" {
		t.Errorf("got %+v", second)
	}
	const state = `{"step":"tool_step","tool":"exec_command","outcome":"failure","error":"nonzero_exit"}`
	if got := r.jev.Requests()[1].Get("state").Raw; got != state {
		t.Errorf("Jev was told %s", got)
	}
	if summary := r.gateway.Tasks.Peek("turn-1").Summary(); !summary.Routed || summary.Switches != 2 || len(summary.Calls) != 3 {
		t.Errorf("got %+v", summary)
	}
}

func TestAChangeOfEffortAloneIsASwitch(t *testing.T) {
	r := newRig(t, nil, func(s *config.Settings) { s.Router.Tiers.Terra.Efforts = []string{"medium", "low"} })
	r.jev.Script(agenttest.Route, choices("terra:medium", "terra:low")...)
	r.call(loop())
	r.call(loop(0))
	r.expectSent(terra, "gpt-6.1-terra:low")
	if !r.records()[1].Switched {
		t.Error("no switch was recorded")
	}
}

func TestAnIdenticalQuestionIsAskedOnce(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	next := loop(0, 0, 0)
	next.Thread, next.Turn = "thread-2", "turn-2"
	var answers []string
	for _, c := range []agenttest.Call{loop(), loop(0), loop(0, 0), next} {
		r.call(c)
	}
	paid := 0
	for _, c := range r.records() {
		answers, paid = append(answers, c.JevAnswer), paid+len(c.JevUses())
	}
	if want := []string{"fresh", "fresh", "reused", "reused"}; !slices.Equal(answers, want) || paid != len(r.jev.Requests()) {
		t.Errorf("got %v, with %d of %d requests counted", answers, paid, len(r.jev.Requests()))
	}
}

func TestTurnScopeHoldsOneChoiceThroughTheLoop(t *testing.T) {
	r := newRig(t, nil, func(s *config.Settings) { s.Router.Scope = config.ScopeTurn })
	r.jev.Script(agenttest.Route, choices("luna", "sol")...)
	r.call(loop())
	r.call(loop(1))
	r.call(agenttest.Call{Thread: "thread-2", Turn: "turn-2", Prompt: strings.Repeat("design it well ", 20)})
	r.expectSent(luna, luna, sol)
	if got := r.records()[1].PolicyVersion; got != "turn-2" {
		t.Errorf("the policy is %s", got)
	}
}

func TestEveryFaultOfJevsLeavesCodexsOwnCall(t *testing.T) {
	endsTheTask := []agenttest.Fault{agenttest.Reset, agenttest.Redirect, "401", "402", "429", "529"}
	for _, fault := range agenttest.JevFaults() {
		t.Run(string(fault), func(t *testing.T) {
			r := newRig(t, nil, func(s *config.Settings) {
				if fault == agenttest.Hang || fault == agenttest.Drip {
					s.Router.Timeout.Duration = 50 * time.Millisecond
				}
			})
			r.jev.Always(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Fault: fault})
			r.call(loop())
			r.call(loop(0))
			r.expectSent(terra, terra)
			first, second := r.records()[0], r.records()[1]
			if first.RouteSource != record.SourceFallback || first.FallbackReason == "" || first.Status != record.StatusCompleted ||
				(second.FallbackReason == "jev_down") != slices.Contains(endsTheTask, fault) {
				t.Errorf("got %q, then %q", first.FallbackReason, second.FallbackReason)
			}
		})
	}
}

type panicking struct{}

func (panicking) Ask(context.Context, jev.Request) (jev.Response, error) { panic("a bug") }

func TestAPanickingDecisionLeavesCodexsOwnCall(t *testing.T) {
	for _, mode := range []config.Mode{config.ModeActive, config.ModeShadow} {
		r := newRig(t, nil, func(s *config.Settings) { s.Router.Mode = mode })
		r.gateway.Router = router.New(router.Options{Jev: panicking{}})
		r.call(loop())
		r.expect(terra + " bypass internal_error completed")
	}
}

func TestTheKillSwitchEndsADecisionInFlight(t *testing.T) {
	r := newRig(t, nil)
	thinking := agenttest.NewGate()
	r.jev.Script(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Gate: thinking})
	done := make(chan result)
	go func() { done <- r.call(loop()) }()
	thinking.Wait(t)
	r.change(off)
	agenttest.Await(t, "the call, with Jev still silent", done)
	r.expect(terra + " fallback settings_changed completed")
}

func TestShadowWaitsForNothingAndChangesNothing(t *testing.T) {
	r := newRig(t, nil, shadow, func(s *config.Settings) { s.Jev.ShadowModel = "jev-latest" })
	thinking := agenttest.NewGate()
	r.jev.Always(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Gate: thinking})
	if got := r.call(agenttest.Call{Model: "gpt-6.2-sol", Effort: "high"}); !strings.Contains(got.body, "response.completed") {
		t.Fatalf("got %+v", got)
	}
	thinking.Release()
	r.expect(sol + " bypass shadow completed")
	if c := r.records()[0]; c.Mode != record.ModeShadow || c.JevChoice != "luna:max" || c.WaitMS != nil ||
		c.Alias.JevRequestedVersion != "jev-latest" || len(c.JevUses()) != 2 {
		t.Errorf("got %+v", c)
	}
}

func TestInShadowATurnThatOutrunsJevIsStillOneQuestion(t *testing.T) {
	r := newRig(t, nil, shadow, func(s *config.Settings) { s.Router.Scope = config.ScopeTurn })
	thinking := agenttest.NewGate()
	r.jev.Always(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Gate: thinking})
	r.call(loop())
	thinking.Wait(t)
	r.call(loop(0))
	r.call(loop(0, 1))
	thinking.Release()
	if last, n := r.records()[2], len(r.jev.Requests()); last.WouldModel != "gpt-6-luna" || n != 1 {
		t.Errorf("after %d questions: %+v", n, last)
	}
}

func TestWithoutConsentJevHearsNothing(t *testing.T) {
	r := newRig(t, nil, func(s *config.Settings) { s.Router.Send = config.SendNothing })
	r.gateway.Warm = func(context.Context, config.Jev) { t.Error("the connection was warmed") }
	r.gateway.Open(http.Header{})
	r.call(loop())
	r.expect(terra + " bypass no_consent completed")
	if n := len(r.jev.Requests()); n > 0 {
		t.Errorf("Jev got %d requests", n)
	}
}

func TestANewThreadWarmsTheConnection(t *testing.T) {
	r, warmed := newRig(t, nil), make(chan struct{})
	r.gateway.Warm = func(context.Context, config.Jev) { close(warmed) }
	r.gateway.Open(http.Header{})
	agenttest.Await(t, "the warm-up", warmed)
}

func TestAMandateHoldsForItsTurnAlone(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	for _, c := range []agenttest.Call{loop(), loop(0)} {
		c.Prompt = "Please review this change with Astra"
		r.call(c)
	}
	next := loop(0)
	next.Turn, next.Prompt = "turn-2", "list the files"
	r.call(next)
	r.expectSent("gpt-6.3-astra:high", "gpt-6.3-astra:high", luna)
	if n := len(r.jev.Requests()); n != 1 {
		t.Errorf("Jev was asked %d times", n)
	}
}

func TestOnlyTheLoopsAreRouted(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	for _, subagent := range []string{"guardian", "review", "collab_spawn"} {
		header, body := agenttest.Call{Thread: subagent}.Build(agenttest.APIKey)
		header.Set("X-Openai-Subagent", subagent)
		r.post(header, body)
	}
	header, body := loop().Build(agenttest.APIKey)
	r.post(header, []byte(strings.Replace(string(body), `\"turn\"`, `\"compaction\"`, 1)))
	kept := terra + " bypass not_routable completed"
	r.expect(kept, kept, luna+" jev  completed", kept)
}
