package replay

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// byState picks sol, the baseline, after a failure, and otherwise luna.
func byState(r *agenttest.JevRequest) agenttest.JevReply {
	if r.Get("state.outcome").Str == "failure" {
		return agenttest.Choose("sol")
	}
	return agenttest.Choose("luna")
}

func jevByState(t testing.TB) *agenttest.Jev {
	server := agenttest.NewJev(t)
	server.Handle(agenttest.Route, byState)
	return server
}

type askFunc func(jev.Request) (jev.Response, error)

func (f askFunc) Ask(_ context.Context, r jev.Request) (jev.Response, error) { return f(r) }

func newTestEstimator(asker jev.Asker, change func(*config.Settings)) *Estimator {
	settings := config.Default()
	settings.Router.Send = config.SendFacts
	change(&settings)
	return NewEstimator(settings, []config.Scope{config.ScopeCall, config.ScopeTurn}, must(codex.ReadCatalogue(agenttest.Catalogue())), asker)
}

func scriptedEstimator(server *agenttest.Jev, change func(*config.Settings)) *Estimator {
	return newTestEstimator(jev.NewClient(func() (string, error) { return agenttest.JevKey, nil }), func(s *config.Settings) {
		s.Jev.BaseURL = server.URL
		change(s)
	})
}

func estimateOf(t *testing.T, threads ...*thread) *Estimate {
	t.Helper()
	codexHome := t.TempDir()
	for _, w := range threads {
		w.save(t, codexHome)
	}
	return replay(t, codexHome, scriptedEstimator(jevByState(t), func(*config.Settings) {})).Estimate
}

func wantMicrodollars(t *testing.T, name string, usd, want float64) {
	t.Helper()
	if math.Abs(usd-want/1e6) > 1e-9 {
		t.Errorf("%s: got %v, want %v", name, usd, want/1e6)
	}
}

func TestEstimateOfEachScopeAndCache(t *testing.T) {
	server := jevByState(t)
	e := replay(t, threeCalls(t), scriptedEstimator(server, func(*config.Settings) {})).Estimate
	call, turn := e.Policies[0], e.Policies[1]
	// Under call scope the calls go to luna, sol and luna; under turn scope all to luna.
	const firstTwo = 10_000*0.125 + 1000*0.5 + 10_000*2.5 + 10_000*2 + 1000*10
	wantMicrodollars(t, "as they ran", e.Baseline.USD, 30_000*2+30_000*0.1+3000*10)
	wantMicrodollars(t, "call, kept", call.CacheKept.USD-call.Jev.USD, firstTwo+20_000*0.125+10_000*0.01+1000*0.5)
	wantMicrodollars(t, "call, lost", call.CacheLost.USD-call.Jev.USD, firstTwo+30_000*0.125+1000*0.5)
	wantMicrodollars(t, "turn, lost", turn.CacheLost.USD-turn.Jev.USD, 30_000*0.125+30_000*0.01+3000*0.5)
	if call.Switches != 2 || turn.Switches != 0 || call.Jev.Priced != 3 || turn.Jev.Priced != 1 || e.BaselineModel != "gpt-6.2-sol" {
		t.Errorf("got %+v", e)
	}
	if n := len(server.Requests()); n != 4 {
		t.Errorf("Jev was asked %d times, though there are four distinct questions", n)
	}
}

func TestTheJudgeRunsOnceForALighterTurnThatEdits(t *testing.T) {
	w := newThread("one")
	for turn, edits := range []int{2, 0} {
		w.turn(fmt.Sprint(turn), "rename the helper")
		for range edits {
			w.entry("response_item", `{"type":"custom_tool_call","call_id":"p","name":"apply_patch","input":"*** Begin Patch"}`)
			w.call(0, 1000, 0)
		}
		w.call(0, 1000, 0)
	}
	turn := estimateOf(t, w).Policies[1]
	if least := cost.Builtin().Models["gpt-6.2-sol"].Judge(0); turn.Judge.Priced != 1 || turn.Judge.USD <= least || turn.CacheKept.USD <= turn.Judge.USD {
		t.Errorf("want one judge of more than %v in the total: %+v", least, turn)
	}
}

func TestAModelThatCodexNoLongerListsIsTheBaseline(t *testing.T) {
	w := newThread("one")
	w.turn("t1", "rename the helper")
	w.call(0, 10_000, 0)
	old := &thread{id: w.id}
	old.text.WriteString(strings.ReplaceAll(w.text.String(), "gpt-6.2-sol", "gpt-5.1-codex-max"))
	e := estimateOf(t, old)
	wantMicrodollars(t, "as it ran", e.Baseline.USD, 10_000*1.25+1000*10)
	if e.BaselineModel != "gpt-5.1-codex-max" || e.Policies[1].Pairs["gpt-6-luna:medium"] != 1 {
		t.Errorf("got %+v", e)
	}
}

// Each thread loses a little by going to luna and straight back.
func TestThreadsShareOneBalance(t *testing.T) {
	var threads []*thread
	for i := range 30 {
		w := newThread(fmt.Sprint("thread-", i))
		w.now = w.now.Add(time.Duration(i) * 2 * time.Hour)
		w.turn("t1", "rename the helper")
		w.call(1, 10_000, 0)
		w.call(1, 19_000, 10_000)
		w.call(1, 37_000, 19_000)
		w.call(0, 38_000, 37_000)
		w.call(1, 39_000, 38_000)
		w.now = w.now.Add(time.Minute)
		w.call(1, 40_000, 39_000)
		threads = append(threads, w)
	}
	e := estimateOf(t, threads...)
	if call := e.Policies[0]; call.MostBehindUSD < 0.3 || call.MostBehindUSD > e.BoundUSD || call.CacheLost.USD > e.Baseline.USD+e.BoundUSD {
		t.Errorf("want a loss that stops within the bound: %+v", e)
	}
}

// Each thread first reads much that is new on luna, and then loses more than that gained by switching.
func TestTheBoundHoldsWhereAFileCountsNoCacheWrites(t *testing.T) {
	var threads []*thread
	for i := range 100 {
		w := newThread(fmt.Sprint("thread-", i))
		w.now = w.now.Add(time.Duration(i) * 2 * time.Hour)
		w.turn("t1", "rename the helper")
		w.call(0, 10_000, 10_000)
		for input := 20_000; input <= 60_000; input += 10_000 {
			w.call(0, input, input-10_000)
		}
		for input := 61_000; input < 71_000; input += 2000 {
			w.call(1, input, input)
			w.call(0, input+1000, input+1000)
		}
		threads = append(threads, w)
	}
	e := estimateOf(t, threads...)
	if call := e.Policies[0]; call.MostBehindUSD < 0.3 || call.MostBehindUSD > e.BoundUSD {
		t.Errorf("want a loss that stops within the bound: %+v", e)
	}
}

func TestAModelThatAPromptAskedForIsNoLossOfTheBalances(t *testing.T) {
	w := newThread("one")
	w.turn("t1", "Use Astra.")
	w.call(0, 200_000, 0)
	w.turn("t2", "Use Sol.")
	w.call(0, 201_000, 200_000)
	e := estimateOf(t, w)
	if turn := e.Policies[1]; turn.CacheKept.USD < e.Baseline.USD+e.BoundUSD || turn.MostBehindUSD != 0 {
		t.Errorf("want a higher cost, for which Jev is not to blame: %+v", e)
	}
}

func TestEarlierWorkIsCachedOnlyOnTheModelThatDidIt(t *testing.T) {
	codexHome, w := t.TempDir(), newThread("one")
	w.turn("t1", "study the parser")
	w.call(0, 50_000, 0)
	w.entry("response_item", `{"type":"message","role":"assistant","content":[]}`)
	w.now = w.now.Add(time.Minute)
	w.turn("t2", "rename the helper")
	w.call(0, 51_000, 50_000)
	w.save(t, codexHome)
	r := must(Replay(t.Context(), Options{
		CodexHome: codexHome, Period: record.Period{Since: time.Date(2027, 1, 2, 12, 0, 30, 0, time.UTC)}, Prices: cost.Builtin(),
		Estimator: scriptedEstimator(jevByState(t), func(*config.Settings) {}), Progress: func(int, int) {},
	}))
	turn := r.Estimate.Policies[1]
	wantMicrodollars(t, "on luna", turn.CacheKept.USD-turn.Jev.USD, 51_000*0.125+1000*0.5)
}

func TestReplaySendsOnlyWhatWasAllowed(t *testing.T) {
	sendRequest := func(s *config.Settings) { s.Router.Send = config.SendRequest }
	for name, c := range map[string]struct {
		change         func(*config.Settings)
		provider       string
		asked, request bool
	}{
		"facts":            {func(*config.Settings) {}, "openai", true, false},
		"request":          {sendRequest, "openai", true, true},
		"excluded":         {func(s *config.Settings) { s.Privacy.Exclude = []string{"/work"} }, "openai", false, false},
		"another provider": {sendRequest, "ollama", false, false},
	} {
		codexHome, server, w := t.TempDir(), agenttest.NewJev(t), &thread{id: "one"}
		w.entry("session_meta", `{"id":"one","model_provider":%q}`, c.provider)
		w.turn("t1", "fix the private thing")
		w.call(0, 1000, 0)
		w.save(t, codexHome)
		e := replay(t, codexHome, scriptedEstimator(server, c.change)).Estimate
		request := slices.ContainsFunc(server.Requests(), func(r *agenttest.JevRequest) bool { return strings.Contains(string(r.Body), "private") })
		if asked := len(server.Requests()) > 0; asked != c.asked || request != c.request {
			t.Errorf("%s: asked %t, with the request %t", name, asked, request)
		}
		if name == "excluded" && e.Policies[0].Reasons[router.ReasonExcluded] != 1 {
			t.Errorf("the estimate does not say why the call stayed: %+v", e)
		}
	}
}

func TestAnOutageGivesNoEstimate(t *testing.T) {
	for _, turns := range []int{1, 10 * maxOutages} {
		codexHome, w, asked := t.TempDir(), newThread("one"), new(atomic.Int64)
		for turn := range turns {
			w.turn(fmt.Sprint(turn), "rename the helper")
			w.call(0, 1000, 0)
		}
		w.save(t, codexHome)
		estimator := newTestEstimator(askFunc(func(jev.Request) (jev.Response, error) {
			asked.Add(1)
			return jev.Response{}, jev.Unauthorized
		}), func(*config.Settings) {})
		estimator.settings = estimator.settings[:1]
		_, err := Replay(t.Context(), Options{CodexHome: codexHome, Prices: cost.Builtin(), Estimator: estimator, Progress: func(int, int) {}})
		if jev.Reason(err) != jev.Unauthorized || asked.Load() > maxOutages {
			t.Errorf("%d turns: got %v after %d questions", turns, err, asked.Load())
		}
	}
}
