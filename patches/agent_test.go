package patches_test

import (
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git/gittest"
)

// enforcing starts the real agent, enforcing for the stand-in's policy.
func enforcing(t *testing.T) (*agenttest.Machine, *scenario) {
	standin(t)
	m := agenttest.NewMachine(t, agenttest.Options{})
	gittest.Init(t, m.Project, map[string]string{".gitignore": "build/\n"})
	m.WriteFile("build/app", "binary")
	service := config.Default().Jev
	service.BaseURL = m.Jev.URL
	m.Install("preflight.source=native", "preflight.mode=enforce", "preflight.allow_remote_context=true",
		`preflight.fast_allow_tools=["exec_command"]`,
		`preflight.approved_policy_hashes=["`+preflight.Hash([]byte(policy))+`"]`,
		`preflight.approved_question_hash="`+preflight.QuestionHash(service)+`"`)
	return m, eligible(m.Paths.Socket(), m.Project)
}

// audit stops the agent, which writes what it was holding for Guardian's verdict, and returns the only record.
func audit(t *testing.T, m *agenttest.Machine) record.Review {
	t.Helper()
	m.Agent().Stop()
	reviews := agenttest.Records[record.Review](m, record.KindReview, 1)
	if len(reviews) != 1 || reviews[0].ReviewID != "review-1" || reviews[0].Source != preflight.SourceNative {
		t.Fatalf("recorded %+v", reviews)
	}
	return reviews[0]
}

func TestAgentAllows(t *testing.T) {
	m, s := enforcing(t)
	m.Jev.Script(agenttest.Review, agenttest.Harmless())
	s.start(t).expect(fastAllow)
	if r := audit(t, m); r.Decision != "allow" || r.ThreadID != "thread-1" || r.TaskID != "turn-1" {
		t.Errorf("recorded %+v", r)
	}
	if got := m.Jev.Requests(agenttest.Review)[0].Get("state.instructions.0.text").Str; got != "Never delete data/." {
		t.Errorf("Jev's first evidence is %q, not AGENTS.md", got)
	}
}

func TestAgentIsAskedOnceForAReviewThatItDefers(t *testing.T) {
	m, s := enforcing(t)
	m.Jev.Always(agenttest.Review, agenttest.Choose("high", "explicit", "sufficient", "compliant"))
	s.Attempts = 3
	s.start(t).expect("deny by Guardian, 3 Guardian calls")
	if r, asked := audit(t, m), len(m.Jev.Requests(agenttest.Review)); r.Reason != string(preflight.NotLowRisk) || asked != 1 {
		t.Errorf("Jev was asked %d times, and the reason is %s", asked, r.Reason)
	}
}

func TestAgentCountsAnEscalationWithoutAskingJev(t *testing.T) {
	m, s := enforcing(t)
	s.Request["sandbox_permissions"] = "require_escalated"
	s.start(t).expect(guardian)
	if r, asked := audit(t, m), len(m.Jev.Requests(agenttest.Review)); r.Reason != string(preflight.Escalated) || asked != 0 {
		t.Errorf("Jev was asked %d times, and the reason is %s", asked, r.Reason)
	}
}

func TestAgentInShadowAddsNoWait(t *testing.T) {
	m, s := enforcing(t)
	m.Set("preflight.mode=shadow")
	gate := held(m)
	s.start(t).expect(guardian)
	gate.Wait(t)
}

// held makes Jev approve, but not before the gate is released.
func held(m *agenttest.Machine) *agenttest.Gate {
	reply := agenttest.Harmless()
	reply.Gate = agenttest.NewGate()
	m.Jev.Script(agenttest.Review, reply)
	return reply.Gate
}

func TestAgentGrantsNothingOnceTheModuleHasHungUp(t *testing.T) {
	for name, c := range map[string]struct {
		event any
		want  string
	}{"timeout": {2001, guardian}, "cancellation": {"cancel", aborted}} {
		t.Run(name, func(t *testing.T) {
			m, s := enforcing(t)
			gate := held(m)
			h := s.start(t)
			gate.Wait(t)
			h.happen(c.event)
			h.expect(c.want)
			if r := audit(t, m); r.Decision != "defer" {
				t.Errorf("recorded %+v", r)
			}
		})
	}
}

func TestAgentsAllowIsDroppedAfterTheUserSpeaks(t *testing.T) {
	m, s := enforcing(t)
	gate := held(m)
	h := s.start(t)
	gate.Wait(t)
	h.happen("user-message")
	gate.Release()
	h.expect(guardian)
	if r := audit(t, m); r.Decision != "allow" {
		t.Errorf("the agent did not allow, so the module's check was not tested: %+v", r)
	}
}
