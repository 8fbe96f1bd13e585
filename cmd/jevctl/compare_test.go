package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
)

// compareMachine has a project with uncommitted work, and a task file beside it.
// The router has never been enabled, and the agent is not running.
func compareMachine(t *testing.T, machine agenttest.Options, options string, settings ...string) *agenttest.Machine {
	t.Helper()
	m := agenttest.NewMachine(t, machine)
	m.Install(append([]string{"router.send=facts"}, settings...)...)
	m.Agent().Stop()
	m.Env = append(m.Env, "TYPESAFE_API_KEY="+agenttest.JevKey)
	m.Run("git", "init")
	m.WriteFile("draft.txt", "uncommitted\n")
	m.WriteFile("../tasks.toml", options+`
[[task]]
name = "greet"
dir = "project"
setup = ["test ! -e hello.txt", "echo > prepared"]
prompt = "Write hello.txt."
checks = ["test -f draft.txt && test -f prepared", "grep -q hello hello.txt"]
`)
	return m
}

func toolOutputs(r *agenttest.Request) (n int) {
	for _, item := range r.History {
		if strings.HasSuffix(item.Get("type").Str, "_output") {
			n++
		}
	}
	return n
}

func writeHello(r *agenttest.Request) agenttest.Reply {
	return []agenttest.Reply{agenttest.Shell("ls"), agenttest.AddFile("hello.txt", "hello"), agenttest.Say("done")}[min(2, toolOutputs(r))]
}

func TestCompareTellsAGoodRouterFromAFlappingOne(t *testing.T) {
	for name, c := range map[string]struct {
		codex    string
		choose   func(tool string) string
		want     string
		switches int64
	}{
		"good": {agenttest.OldCodex, func(string) string { return "luna" }, "Routing saved $0.", 0},
		// The model stays and the price too. Only the cache is lost.
		"flapping": {agenttest.NewCodex, func(tool string) string {
			return map[bool]string{true: "terra:high", false: "terra:medium"}[tool == "exec_command"]
		}, "Routing lost $0.", 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := compareMachine(t, agenttest.Options{Codex: c.codex}, "repeats = 2", "verify.mode=off", "router.scope=call", `router.tiers.terra.efforts=["medium","high"]`)
			m.OpenAI.Handle(agenttest.Main, writeHello)
			m.Jev.Handle(agenttest.Route, func(r *agenttest.JevRequest) agenttest.JevReply {
				return agenttest.Choose(c.choose(r.Get("state.tool").Str))
			})
			notified := filepath.Join(m.Project, "notified")
			codexConfig := fmt.Sprintf("notify = ['sh', '-c', 'touch %s']\n%s", notified, m.ReadFile(m.CodexFile("config.toml")))
			m.WriteFile(m.CodexFile("config.toml"), codexConfig)

			plan := m.Run("jevctl", "router", "compare", "../tasks.toml")
			if plan.ExitCode != 1 || !strings.Contains(plan.Stderr, "4 of 4 runs") || len(m.OpenAI.Requests())+len(m.Jev.Requests()) > 0 {
				t.Fatalf("without --yes it must only say what it would run: %s", plan)
			}
			out := m.Jevctl("router", "compare", "../tasks.toml", "--yes").Stdout
			if !strings.Contains(out, c.want) || strings.Index(out, "Quality") > strings.Index(out, "Cost") {
				t.Errorf("want quality, then cost, then %q:\n%s", c.want, out)
			}

			result := gjson.Parse(m.Jevctl("router", "compare", "../tasks.toml", "--json").Stdout)
			for path, want := range map[string]int64{
				"baseline.outcomes.accepted": 2, "routed.outcomes.accepted": 2, "routed.switches": c.switches, "baseline.calls_by_tier.terra": 6,
				"baseline.by_purpose.jev.calls": 0, "routed.by_purpose.jev.calls": int64(len(m.Jev.Requests(agenttest.Route))),
			} {
				if got := result.Get(path).Int(); got != want {
					t.Errorf("%s is %d, want %d", path, got, want)
				}
			}
			if n := len(m.OpenAI.Requests(agenttest.Main)); n != 12 {
				t.Errorf("%d calls, though a finished comparison runs nothing", n)
			}
			records, _ := os.ReadDir(m.Paths.Records())
			left, _ := filepath.Glob(filepath.Join(m.Dir, "tmp", "jevctl*"))
			if status := m.Run("git", "status", "--short").Stdout; status != "?? draft.txt\n" || len(records)+len(left) > 0 {
				t.Errorf("it left %q in the project, and %v %v", status, records, left)
			}
			if now := m.ReadFile(m.CodexFile("config.toml")); now != codexConfig {
				t.Errorf("Codex's config became:\n%s", now)
			}
		})
	}
}

func TestCompareCountsVerificationAndCorrections(t *testing.T) {
	t.Parallel()
	m := compareMachine(t, agenttest.Options{Codex: agenttest.NewCodex, HTTPOnly: true}, "repeats = 1\ncache = 'warm'")
	if r := m.Run("jevctl", "router", "compare", "../tasks.toml", "--yes"); !strings.Contains(r.Stderr, "not trusted") {
		t.Fatalf("it ran without hooks: %s", r)
	}
	m.TrustHooks()
	m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	million := &agenttest.Usage{Input: 1, Output: 1_000_000}
	// The cheap model writes the wrong word, is corrected, and only says that it has put it right.
	m.OpenAI.Handle(agenttest.Main, func(r *agenttest.Request) agenttest.Reply {
		asked := slices.ContainsFunc(r.History, func(item gjson.Result) bool { return strings.Contains(item.Raw, "Write hello.txt.") })
		switch {
		case !asked || toolOutputs(r) > 0:
			return agenttest.Say("done")
		case r.Pair() == m.Tier("luna"):
			return agenttest.AddFile("hello.txt", "goodbye")
		}
		return agenttest.AddFile("hello.txt", "hello")
	})
	verdict := agenttest.Say(`{"conditions":[{"text":"greets","status":"unmet","evidence":[{"source":"hello.txt","line":1,"detail":"goodbye"}]}],` +
		`"asked_to_fix":[],"out_of_scope":[],"blocker":"none","blocker_evidence":""}`)
	verdict.Usage = million
	m.OpenAI.Always(agenttest.Judge, verdict)

	result := gjson.Parse(m.Jevctl("router", "compare", "../tasks.toml", "--yes", "--json").Stdout)
	judged := len(m.OpenAI.Requests(agenttest.Judge))
	for path, want := range map[string]string{
		"verdict": "worse_quality", "baseline.outcomes.accepted": "1", "routed.outcomes.failed a check": "1",
		"routed.correction_cycles": "1", "routed.root_takeovers": "1", "routed.calls_by_tier.sol": "1",
		"routed.by_purpose.verification.calls": fmt.Sprint(judged), "baseline.by_purpose.verification": "",
		"baseline.by_purpose.work.calls": "2",
	} {
		if got := result.Get(path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	// Each judgement costs ten dollars, beside which the rest is small change.
	if total := result.Get("routed.not_accepted_cost.known_usd").Num; judged == 0 || math.Abs(total-10*float64(judged)) > 0.5 {
		t.Errorf("the failed run cost %v with %d judgements", total, judged)
	}
	work := result.Get("baseline.by_purpose.work")
	if work.Get("cached_tokens").Num < 0.9*work.Get("input_tokens").Num || result.Get("uncounted.known_usd").Num == 0 {
		t.Errorf("the cache was not warm, or the warm-up was free: %s", result.Get("[baseline.by_purpose,uncounted]"))
	}
}

func TestCompareResumesFromTheSameSnapshot(t *testing.T) {
	t.Parallel()
	m := compareMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT}, "repeats = 1", "verify.mode=off")
	// A project that Codex has never been told to trust works too.
	m.WriteFile(m.CodexFile("config.toml"), strings.Replace(m.ReadFile(m.CodexFile("config.toml")), m.Project+`"]`, `/elsewhere"]`, 1))
	compare := []string{"router", "compare", "../tasks.toml", "--yes", "--json"}
	m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	m.OpenAI.Always(agenttest.Main, agenttest.Fail(400, "usage_limit_reached", "the quota is spent"))
	if r := m.Run("jevctl", compare...); r.ExitCode != 1 || !strings.Contains(r.Stderr, "the quota is spent") {
		t.Fatalf("a run that reached no model must stop the comparison: %s", r)
	}

	// The interrupt comes in the second call of the second run.
	var calls atomic.Int32
	gate := agenttest.NewGate()
	m.OpenAI.Handle(agenttest.Main, func(r *agenttest.Request) agenttest.Reply {
		if calls.Add(1) == 5 {
			return writeHello(r).Held(gate)
		}
		return writeHello(r)
	})
	running := m.Start(m.Command("jevctl", compare...))
	gate.Wait(t)
	if r := running.Stop(); r.ExitCode != exitInterrupted || !strings.Contains(r.Stderr, "to resume") {
		t.Fatalf("after an interrupt: %s", r)
	}

	m.Run("rm", "draft.txt")
	r := m.Jevctl(compare...)
	result := gjson.Parse(r.Stdout)
	if got := result.Get("[pairs,baseline.outcomes.accepted,routed.outcomes.accepted,verdict]").Raw; got != `[1,1,1,"inconclusive"]` || calls.Load() != 8 {
		t.Errorf("got %s after %d calls: %s", got, calls.Load(), r.Stderr)
	}
	if result.Get("uncounted.known_usd").Num == 0 {
		t.Error("what the interrupted run spent is not shown")
	}
}
