package probe_test

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/proof"
	"jevctl/cmd/internal/probe"
)

type (
	request = agenttest.Request
	reply   = agenttest.Reply
)

func newMachine(t *testing.T, options agenttest.Options, settings ...string) *agenttest.Machine {
	t.Parallel()
	m := agenttest.NewMachine(t, options)
	m.Install(settings...)
	m.OpenAI.FollowProbe()
	return m
}

func runProbe(t *testing.T, m *agenttest.Machine) (proof.Proof, agenttest.Result) {
	t.Helper()
	result := m.Run("jevctl", "router", "probe", "--yes", "--json")
	var p proof.Proof
	if err := json.Unmarshal([]byte(result.Stdout), &p); err != nil {
		t.Fatalf("%v: %s", err, result)
	}
	return p, result
}

func itemsWith(verdict proof.Verdict, loop proof.Loop) (items []proof.Item) {
	for _, check := range loop.Checks {
		if check.Verdict == verdict {
			items = append(items, check.Item)
		}
	}
	return items
}

func TestTheProbePassesOnASoundUpstream(t *testing.T) {
	for name, c := range map[string]struct {
		options agenttest.Options
		loops   int
	}{
		"new, ChatGPT, WebSocket": {agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT}, 3},
		"old, key, HTTP":          {agenttest.Options{Codex: agenttest.OldCodex, HTTPOnly: true}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, c.options)
			config := m.ReadFile(m.CodexFile("config.toml"))

			p, result := runProbe(t, m)

			if result.ExitCode != 0 || len(p.Loops) != c.loops {
				t.Fatal(result)
			}
			for _, loop := range p.Loops {
				if len(itemsWith(proof.Pass, loop)) != 8 {
					t.Errorf("%+v", loop)
				}
			}
			calls := agenttest.Pairs(m.OpenAI.Requests(agenttest.Main, agenttest.Compaction))
			if want := []string{m.Tier("terra"), m.Tier("luna"), m.Tier("terra")}; !slices.Equal(calls[:3], want) {
				t.Errorf("the first loop ran on %q, want %q", calls[:3], want)
			}
			if announced := c.loops * (probe.CallsOnBaseline + probe.CallsOnTarget); len(calls) != announced {
				t.Errorf("%d calls, but %d were announced", len(calls), announced)
			}
			if err := proof.Require(m.Paths, m.Codex, m.Tier("terra"), []string{m.Tier("luna"), m.Tier("sol")}); err != nil {
				t.Error(err)
			}
			if _, err := os.Stat(m.CodexFile("sessions")); err == nil || m.ReadFile(m.CodexFile("config.toml")) != config {
				t.Error("the probe left a thread behind, or changed Codex's config")
			}
			if len(m.Jev.Requests())+len(m.WaitRecords("call", 0)) > 0 {
				t.Error("the probe asked Jev, or was recorded as the user's work")
			}
		})
	}
}

// breakage spoils a sound reply in a thread that has switched to the target.
type breakage struct {
	item proof.Item
	// onTarget limits it to the calls on the target itself.
	onTarget bool
	spoil    func(*request, *reply)
}

func holds(r *request, text string) bool {
	for _, item := range r.History {
		if strings.Contains(item.Raw, text) {
			return true
		}
	}
	return false
}

// breakages gives each pair a fault of its own, so that one run meets them all.
func breakages() map[string]breakage {
	refusal := agenttest.Fail(http.StatusBadRequest, "invalid_encrypted_content", "the provider's own words")
	var cutOnce sync.Once
	return map[string]breakage{
		"gpt-6-luna:low":    {proof.Authentication, true, func(_ *request, r *reply) { *r = agenttest.Fail(http.StatusForbidden, "forbidden", "no") }},
		"gpt-6-luna:medium": {proof.ServedModel, true, func(_ *request, r *reply) { r.Model = "gpt-5.6-luna" }},
		"gpt-6-luna:high":   {proof.ServedEffort, true, func(_ *request, r *reply) { r.Effort = "low" }},
		"gpt-6-luna:xhigh": {proof.CallIDs, true, func(req *request, r *reply) {
			if earlier := req.History[len(req.History)-1].Get("call_id"); earlier.Exists() {
				r.Items[0]["call_id"] = earlier.Str
			}
		}},
		"gpt-6-luna:max": {proof.EventFidelity, true, func(_ *request, r *reply) {
			cutOnce.Do(func() { r.Fault, r.Midway = agenttest.Cut, true })
		}},
		"gpt-6.2-sol:low": {proof.Cancellation, false, func(req *request, r *reply) {
			if holds(req, "<turn_aborted>") {
				*r = refusal
			}
		}},
		"gpt-6.2-sol:medium": {proof.Continuation, true, func(_ *request, r *reply) { *r = refusal }},
		"gpt-6.2-sol:high": {proof.Compaction, false, func(req *request, r *reply) {
			if req.Kind == agenttest.Compaction {
				*r = refusal
			}
		}},
		// The worst case is silent: the target accepts the compaction and makes nothing of it.
		"gpt-6.2-sol:xhigh": {proof.Compaction, true, func(req *request, r *reply) {
			if holds(req, `"type":"compaction"`) {
				*r = agenttest.Say("Which code word?")
			}
		}},
	}
}

func TestTheProbeNamesEachBrokenItem(t *testing.T) {
	for name, httpOnly := range map[string]bool{"WebSocket": false, "HTTP": true} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, agenttest.Options{Codex: agenttest.NewCodex, HTTPOnly: httpOnly},
				`router.tiers.luna.efforts=["low","medium","high","xhigh","max"]`,
				`router.tiers.sol.efforts=["low","medium","high","xhigh"]`, "router.tiers.frontier.efforts=[]")
			m.OpenAI.Lenient() // The broken replies make broken histories.
			broken := breakages()
			var targets sync.Map
			answer := func(req *request) reply {
				r := agenttest.ProbeReply(req)
				if _, ok := broken[req.Pair()]; ok {
					targets.Store(req.Meta("thread_id"), req.Pair())
				}
				if target, ok := targets.Load(req.Meta("thread_id")); ok {
					if b := broken[target.(string)]; !b.onTarget || target == req.Pair() {
						b.spoil(req, &r)
					}
				}
				return r
			}
			m.OpenAI.Handle(agenttest.Main, answer)
			m.OpenAI.Handle(agenttest.Compaction, answer)

			p, result := runProbe(t, m)

			if result.ExitCode != 1 || !strings.Contains(result.Stderr, "failed on authentication") || len(p.Loops) != len(broken) {
				t.Fatal(result)
			}
			for _, loop := range p.Loops {
				want := []proof.Item{broken[loop.Pair].item}
				if want[0] == proof.Authentication {
					want = append(want, proof.Continuation)
				}
				if failed := itemsWith(proof.Fail, loop); !slices.Equal(failed, want) {
					t.Errorf("%s failed on %q, want %q: %+v", loop.Pair, failed, want, loop.Checks)
				}
			}
			if strings.Contains(m.ReadFile(m.Paths.Path("probe.json")), "own words") {
				t.Error("the stored proof quotes the provider")
			}
			if proof.Require(m.Paths, m.Codex, m.Tier("terra"), nil) == nil {
				t.Error("the failed probe counts as a proof")
			}
		})
	}
}

func TestAModelThatSkipsTheLoopProvesNothing(t *testing.T) {
	m := newMachine(t, agenttest.Options{Codex: agenttest.NewCodex}, "router.tiers.sol.efforts=[]", "router.tiers.frontier.efforts=[]")
	m.OpenAI.Always(agenttest.Main, agenttest.Say("I would rather not."))

	p, result := runProbe(t, m)

	if result.ExitCode != 1 || len(itemsWith(proof.NotObservable, p.Loops[0])) != 9 {
		t.Error(result)
	}
}

func TestTheProbeSaysWhenASwitchLosesReasoning(t *testing.T) {
	m := newMachine(t, agenttest.Options{Codex: agenttest.NewCodex}, "router.tiers.sol.efforts=[]", "router.tiers.frontier.efforts=[]")
	m.OpenAI.Handle(agenttest.Main, func(req *request) reply {
		r := agenttest.ProbeReply(req)
		if req.Pair() == m.Tier("luna") {
			r.Dropped = "model_mismatch"
		}
		return r
	})

	p, result := runProbe(t, m)

	if result.ExitCode != 0 || !slices.Equal(itemsWith(proof.Lost, p.Loops[0]), []proof.Item{proof.Reasoning}) || !strings.Contains(result.Stderr, "router.scope turn") {
		t.Error(result)
	}
}

func TestTheProbeStopsAModelThatNeverEnds(t *testing.T) {
	m := newMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.OpenAI.Always(agenttest.Main, agenttest.Code(`text("again")`))

	result := m.Run("jevctl", "router", "probe", "--yes")

	if result.ExitCode != 1 || !strings.Contains(result.Stderr, "it was stopped") || len(m.OpenAI.Requests(agenttest.Main)) > 22 {
		t.Errorf("%d calls: %s", len(m.OpenAI.Requests(agenttest.Main)), result)
	}
}
