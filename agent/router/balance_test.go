package router_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
)

// world bills threads as a server would, and beside them the same threads on the baseline alone.
// It shares only the prices with the router.
type world struct {
	prices    cost.Table
	baseline  codex.Pair
	settings  *config.Settings
	cacheLife time.Duration
	fast      bool
	jev       *scriptedJev
	now       time.Time

	home     home.Home
	balances *router.Balances
	router   *router.Router
	turns    int

	paid, baselineCost float64
}

type thread struct {
	id, turn, prompt string
	tokens, reply    int64
	caches           map[codex.Pair]cached
	unrouted         cached
	moved            bool // in this turn
	running          *router.Decision
	outcome          router.Outcome
}

type cached struct {
	tokens int64
	at     time.Time
}

func (w *world) hits(c cached) int64 {
	if w.now.Sub(c.at) > w.cacheLife {
		return 0
	}
	return c.tokens
}

// send bills a call at once, so that a restart cannot hide it.
func (w *world) send(t *rapid.T, th *thread) {
	facts := router.Facts{Time: w.now, Kind: codex.KindMain, Asked: w.baseline, Step: codex.Step{Type: codex.StepTool}}
	switch {
	case th.turn == "" || rapid.IntRange(0, 2).Draw(t, "new turn") == 0:
		w.turns++
		th.turn, th.prompt, th.moved, facts.Step.Type = fmt.Sprint(w.turns), fmt.Sprint("request ", w.turns), false, codex.StepUserTurn
	case th.tokens > 200_000 && rapid.Bool().Draw(t, "compaction"):
		facts.Kind = codex.KindCompaction
	default:
		facts.Step.Result.Outcome = rapid.SampledFrom([]codex.Outcome{codex.Succeeded, codex.Failed, codex.Running}).Draw(t, "outcome")
	}
	// A cache may hold the last reply too, as part of what the thread has gained.
	growth := min(th.tokens/2, rapid.SampledFrom([]int64{0, 500, 10_000, 30_000}).Draw(t, "growth"))
	if th.tokens += growth; th.unrouted.tokens > 0 && rapid.Bool().Draw(t, "the reply is cached") {
		th.unrouted.tokens += min(growth, th.reply)
		if c, ok := th.caches[th.outcome.Ran]; ok {
			th.caches[th.outcome.Ran] = cached{th.unrouted.tokens, c.at}
		}
	}
	w.jev.says = byTier{rapid.SampledFrom(config.TierNames()).Draw(t, "answer"): 1}
	facts.TurnID, facts.TaskID, facts.Needs.Tokens = th.turn, th.turn, int(th.tokens)*4/3
	facts.Details = router.Details{Catalogue: catalogue(), Prompts: []string{th.prompt}}

	times := 1.0
	if w.fast {
		times, facts.Needs.ServiceTier = 2, "priority"
	}

	d := w.router.Session(th.id).Decide(context.Background(), w.settings, facts)
	ran, output := cmp.Or(d.Pair, w.baseline), rapid.SampledFrom([]int64{0, 300, 30_000}).Draw(t, "output")
	if ran == sol && w.baseline == terra {
		output = min(output, 1000) // the bound's stated limit for a dearer model
	}
	used := usage(th.tokens, w.hits(th.caches[ran]), output)
	w.paid += times*w.prices.Call(ran.Model, used).USD + w.prices.Jev(w.settings.Jev.Model, d.Answer.JevUse).USD
	w.baselineCost += times * w.prices.Call(w.baseline.Model, usage(th.tokens, w.hits(th.unrouted), output)).USD
	th.unrouted, th.reply = cached{th.tokens, w.now}, output
	if th.caches[ran] = th.unrouted; rapid.Bool().Draw(t, "the other caches are lost") {
		th.caches = map[codex.Pair]cached{ran: th.unrouted}
	}
	th.running, th.moved = &d, th.moved || ran != w.baseline
	th.outcome = router.Outcome{TaskID: th.turn, Kind: facts.Kind, Ran: ran, Rewritten: ran != w.baseline, Status: record.StatusCompleted, Usage: used}
	if rapid.IntRange(0, 9).Draw(t, "interrupted") == 9 {
		th.outcome.Status, th.outcome.Usage = record.StatusCancelled, record.Usage{}
	}
	if facts.Kind == codex.KindCompaction {
		th.tokens, th.caches, th.unrouted = 20_000, map[codex.Pair]cached{}, cached{}
	}
}

func (w *world) finish(t *rapid.T, th *thread) {
	th.outcome.Time = w.now
	w.router.Session(th.id).Observe(*th.running, th.outcome)
	if th.running = nil; th.moved && w.settings.Verify.Mode != config.ModeOff && rapid.Bool().Draw(t, "judged") {
		used := usage(6000, 0, 1000)
		w.paid += w.prices.Call(sol.Model, used).USD
		judge := router.Outcome{TaskID: th.turn, Kind: codex.KindVerification, Ran: sol, Status: record.StatusCompleted, Usage: used}
		w.router.Session("judge").Observe(router.Bypass(router.ReasonNotRoutable), judge)
		th.turn = ""
	}
}

// restart goes on from the file as it is now, as after a crash, or from a clean stop.
func (w *world) restart(dir string, crash bool) {
	if w.balances != nil && !crash {
		_ = w.balances.Close()
	}
	next := home.Home{}
	next.Dir, _ = os.MkdirTemp(dir, "")
	if w.balances != nil {
		if data, err := os.ReadFile(w.home.Path("balance.json")); err == nil {
			_ = os.WriteFile(next.Path("balance.json"), data, 0o600)
		}
		if crash {
			_ = w.balances.Close()
		}
	}
	w.home, w.balances = next, router.OpenBalances(next)
	w.router = router.New(router.Options{Jev: w.jev, Balances: w.balances})
}

func TestSwitchingNeverLosesMoreThanTheBound(t *testing.T) {
	dir, nearest := t.TempDir(), 0.0
	rapid.Check(t, func(t *rapid.T) {
		w := &world{prices: cost.Builtin(), jev: new(scriptedJev), now: time.Now()}
		w.baseline = rapid.SampledFrom([]codex.Pair{terra, sol, astra}).Draw(t, "baseline")
		w.cacheLife = rapid.SampledFrom([]time.Duration{time.Hour, cost.CacheLife, time.Minute}).Draw(t, "cache life")
		w.settings, w.fast = active(w.baseline), rapid.Bool().Draw(t, "fast")
		w.settings.Router.Scope = rapid.SampledFrom([]config.Scope{config.ScopeCall, config.ScopeTurn}).Draw(t, "scope")
		w.settings.Verify.Mode = rapid.SampledFrom([]config.Mode{config.ModeOff, config.ModeRouted}).Draw(t, "verify")
		w.restart(dir, false)
		defer func() { _ = w.balances.Close() }()
		threads := make([]*thread, rapid.IntRange(1, 6).Draw(t, "threads"))
		for i := range threads {
			threads[i] = &thread{id: fmt.Sprint(i), tokens: rapid.Int64Range(10, 200).Draw(t, "size") * 1000, caches: map[codex.Pair]cached{}}
			if rapid.Bool().Draw(t, "resumed") {
				threads[i].unrouted = cached{threads[i].tokens, w.now}
				threads[i].caches[w.baseline], threads[i].outcome.Ran = threads[i].unrouted, w.baseline
			}
		}
		rate := w.prices.Price(w.baseline.Model)
		for range 120 {
			switch th, event := rapid.SampledFrom(threads).Draw(t, "thread"), rapid.IntRange(0, 99).Draw(t, "event"); {
			case event == 40 || event == 41:
				w.restart(dir, event == 40)
				for _, th := range threads {
					th.running = nil
				}
			case th.running != nil:
				w.finish(t, th)
			case event > 50 && event < 56:
				w.now = w.now.Add(time.Duration(event-50) * 15 * time.Minute)
			default:
				w.send(t, th)
			}
			loss, bound := w.paid-w.baselineCost, rate.Bound(w.baselineCost)
			if nearest = max(nearest, loss/bound); loss > bound {
				t.Fatalf("lost $%.4f, and the bound is $%.4f", loss, bound)
			}
		}
	})
	if nearest < 0.5 {
		t.Errorf("the worst loss was %.0f%% of the bound, which tests nothing", 100*nearest)
	}
}

func TestThreadsThatStartAtOnceEachReserveTheirOwn(t *testing.T) {
	r := newRig(t, astra)
	r.start(router.OpenBalances(r.home))
	defer r.balances.Close()
	r.facts.Needs.Tokens, r.facts.Prompts, r.facts.Step.Type = 80_000, []string{"rename the flag"}, codex.StepUserTurn
	var all sync.WaitGroup
	reasons := make(chan string, 20)
	for i := range cap(reasons) {
		all.Go(func() { reasons <- r.router.Session(fmt.Sprint(i)).Decide(t.Context(), r.settings, r.facts).Reason })
	}
	all.Wait()
	close(reasons)
	count := map[string]int{}
	for reason := range reasons {
		count[reason]++
	}
	if count[""] != 2 || count[router.ReasonBalanceLow] != 18 { // each way back is $1.09 of the $2.61
		t.Errorf("got %v", count)
	}
	r.facts.Time = r.facts.Time.Add(61 * time.Minute)
	if d := r.prompt("rename the flag"); d.Pair != luna {
		t.Errorf("once the others have been idle for an hour: got %+v", d)
	}
}

func TestWhatTheBalanceGainsAndPays(t *testing.T) {
	r := newRig(t, sol)
	want := 0.0
	expect := func(what string, microdollars float64) {
		t.Helper()
		if want += microdollars / 1e6; math.Abs(r.balances.Gained(sol)-want) > 1e-9 {
			t.Fatalf("after %s: got %.6f, want %.6f", what, r.balances.Gained(sol), want)
		}
	}
	const question = 700 * 0.042
	r.outcome.Usage = usage(10_000, 0, 1000)
	r.prompt("rename the flag")
	expect("a cold call on luna", 1.01*(10_000*0.1+1000*10)-(10_000*0.125+1000*0.5)-question)
	r.router.ChargeJudge(r.facts.TaskID, 0.02)
	expect("the judge", -20_000)
	r.outcome.Usage = record.Usage{}
	r.step()
	expect("an interrupted call", 0)
	r.step()
	expect("another with no usage, which may have been cold", -10_000*0.125)
	r.settings.Enabled, r.outcome.Usage = false, usage(12_000, 0, 0)
	r.step()
	expect("the way back under the kill switch", 1.01*12_000*0.1-12_000*2.5)
	r.settings = active(sol)
	r.prompt("rename the flag")
	expect("another cold call on luna", 1.01*12_000*0.1-12_000*0.125)
	r.facts.Kind = codex.KindCompaction
	r.step()
	expect("the way back for a compaction", 1.01*12_000*0.1-12_000*2.5)
	r.facts.Kind = codex.KindMain
	r.outcome.Usage = usage(12_000, 11_000, 500)
	r.settings.Enabled = false
	r.step()
	r.settings, r.outcome.Usage = active(sol), usage(20_000, 0, 0)
	r.prompt("rename the flag")
	expect("a cold call, of which the baseline would have had the last call and its reply", 1.01*(12_500*0.1+7500*2.5)-20_000*0.125)
	r.prompt("Use Astra.")
	r.router.ChargeJudge(r.facts.TaskID, 0.02)
	expect("a model that the user asked for, and its judge", 0)
}

func TestShadowPaysOnceForTheJudgeOfEachLighterTask(t *testing.T) {
	gained := func(verify config.Mode) float64 {
		r := newRig(t, sol)
		r.settings.Router.Mode, r.settings.Verify.Mode = config.ModeShadow, verify
		r.prompt("rename the flag")
		r.step()
		r.prompt("rename another")
		r.session, r.facts.Kind = r.router.Session("spawned"), codex.KindAgent
		r.step()
		r.session, r.facts.Kind, r.jev.says = r.router.Session("thread"), codex.KindMain, byTier{"sol": 1}
		r.prompt("find the deadlock")
		r.expect(4, luna, luna, luna, luna, sol)
		return r.router.ShadowBalances().Gained(sol)
	}
	paid, want := gained(config.ModeOff)-gained(config.ModeRouted), 2*cost.Builtin().Price(sol.Model).Judge(0)
	if math.Abs(paid-want) > 1e-9 {
		t.Errorf("paid $%.4f, want $%.4f", paid, want)
	}
}

func TestAnEmptyBalanceOutlivesARestartAndAsksNothing(t *testing.T) {
	r := newRig(t, terra)
	r.start(router.OpenBalances(r.home))
	r.prompt("rename the flag")
	r.router.ChargeJudge(r.facts.TaskID, 0.3)
	r.must(r.balances.Close())
	r.start(router.OpenBalances(r.home))
	defer r.balances.Close()
	if d := r.prompt("rename another"); d.Reason != router.ReasonBalanceLow {
		t.Errorf("got %+v", d)
	}
	r.outcome.Usage = usage(10_000, 9000, 1_000_000)
	r.step()
	r.prompt("rename a third")
	r.expect(2, luna, terra, terra, luna)
}

func TestAFinishedTaskNoLongerReservesAJudge(t *testing.T) {
	r := newRig(t, terra)
	for i := range 15 {
		r.session = r.router.Session(fmt.Sprint(i))
		if d := r.prompt("rename the flag"); d.Pair != luna {
			t.Fatalf("thread %d: got %+v", i, d)
		}
	}
}

func TestNoCallMovesOnABalanceThatCannotBeKept(t *testing.T) {
	for name, text := range map[string]string{"damaged": `{"schema_ver`, "newer": `{"schema_version":2}`, "unwritable": ""} {
		r := newRig(t, astra)
		path := r.home.Path("balance.json")
		if text != "" {
			r.must(os.WriteFile(path, []byte(text), 0o600))
		}
		r.start(router.OpenBalances(r.home))
		if text == "" {
			r.must(os.MkdirAll(r.home.Path("balance.json", "in the way"), 0o700))
		}
		if d := r.prompt("rename the flag"); d.Pair != asAsked || d.Reason != router.ReasonBalanceUnsaved {
			t.Errorf("%s: got %+v", name, d)
		}
		setup := router.Setup{Settings: r.settings, Codex: usercodex.Config{Effort: "low"}, Catalogue: catalogue(), Prices: cost.Builtin()}
		_, err := setup.Active(r.home)
		if data, _ := os.ReadFile(path); string(data) != text || err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: the file holds %q, and the problem is %v", name, data, err)
		}
		r.must(os.RemoveAll(path))
		r.prompt("rename another")
		if d := r.prompt("rename a third"); d.Pair != luna {
			t.Errorf("%s, once deleted: got %+v", name, d)
		}
		r.must(r.balances.Close())
	}
}

// BenchmarkCallInATurn is the router's whole part in a call of a tool loop.
func BenchmarkCallInATurn(b *testing.B) {
	balances := router.OpenBalances(home.Home{Dir: b.TempDir()})
	defer balances.Close()
	r, settings := router.New(router.Options{Jev: &scriptedJev{says: byTier{"luna": 1}}, Balances: balances}), active(astra)
	facts := router.Facts{
		TaskID: "turn", TurnID: "turn", Kind: codex.KindMain, Asked: astra, Step: codex.Step{Type: codex.StepTool},
		Details: router.Details{Catalogue: catalogue()},
	}
	outcome := router.Outcome{TaskID: "turn", Kind: codex.KindMain, Ran: luna, Rewritten: true, Status: record.StatusCompleted, Usage: usage(60_000, 59_000, 300)}
	for b.Loop() {
		session := r.Session("thread")
		d := session.Decide(b.Context(), settings, facts)
		if session.Observe(d, outcome); d.Pair != luna {
			b.Fatalf("got %+v", d)
		}
	}
}
