package report

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

func shadowCall(thread, task, choice, would string, usage record.Usage) *record.Call {
	return &record.Call{
		Header: at(0), TaskID: task, ThreadID: thread, CallKind: "main", StepType: codex.StepUserTurn, Mode: record.ModeShadow,
		Answer: record.Answer{JevChoice: choice}, AskedModel: "gpt-6.3-astra", ActualModel: "gpt-6.3-astra",
		WouldModel: would, Lighter: would == "gpt-6-luna", Usage: usage,
	}
}

func routingUnder(t *testing.T, settings config.Settings, calls ...*record.Call) gjson.Result {
	t.Helper()
	dir := t.TempDir()
	log := record.NewLog(dir)
	for _, call := range calls {
		log.Append(call)
	}
	r, err := Build(dir, Query{}, cost.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	r.EstimateJudge(&settings)
	text, err := json.Marshal(r.Routing)
	if err != nil {
		t.Fatal(err)
	}
	return gjson.ParseBytes(text)
}

func TestShadowFollowsTheRouteWithACacheForEachModel(t *testing.T) {
	unscored := shadowCall("no key", "x", "", "gpt-6.3-astra", tokens(10_000, 0, 0))
	expect(t, routingUnder(t, config.Default(), unscored), map[string]any{"shadow_estimate": "null"})
	expect(t, routingUnder(t, config.Default(), unscored,
		shadowCall("t", "1", "astra", "gpt-6.3-astra", tokens(10_000, 0, 0)),
		shadowCall("t", "2", "luna", "gpt-6-luna", tokens(20_000, 10_000, 1000)),
		shadowCall("t", "3", "", "gpt-6.3-astra", tokens(30_000, 20_000, 0)),
	), map[string]any{
		"estimate": "null", "shadow_estimate.calls": 3, "shadow_estimate.assumed_price": 3,
		"shadow_estimate.baseline_usd":       (30_000*10 + 30_000*0.4 + 1000*40) / 1e6,
		"shadow_estimate.routed_usd":         (10_000*10 + 20_000*0.125 + 1000*0.5 + 10_000*0.4 + 20_000*10) / 1e6,
		"shadow_estimate.overhead.known_usd": (6000*2.5 + 1000*10) / 1e6, // the judge
	})
}

func TestShadowPricesTheJudgeThatTheSettingsName(t *testing.T) {
	for want, change := range map[float64]func(*config.Settings){
		0:                            func(s *config.Settings) { s.Verify.Mode = config.ModeOff },
		(6000*10 + 1000*40) / 1e6:    func(s *config.Settings) { s.Verify.Tier = config.Frontier },
		(6000*5.0 + 1000*20.0) / 1e6: func(s *config.Settings) { s.Router.Tiers.Sol.Model = "gpt-5.6-sol" },
	} {
		settings := config.Default()
		change(&settings)
		got := routingUnder(t, settings, shadowCall("t", "1", "luna", "gpt-6-luna", tokens(10_000, 0, 0)))
		expect(t, got, map[string]any{"shadow_estimate.overhead.known_usd": want})
	}
}

func TestShadowPaysForCacheWritesThatAnOlderModelDoesNotCount(t *testing.T) {
	for _, written := range []*int64{nil, new(int64(0))} {
		call := shadowCall("t", "1", "luna", "gpt-6-luna", tokens(10_000, 0, 0))
		call.AskedModel, call.ActualModel, call.CacheWrite = "gpt-5.5", "gpt-5.5", written
		expect(t, routingUnder(t, config.Default(), call), map[string]any{"shadow_estimate.routed_usd": 10_000 * 0.125 / 1e6})
	}
}

func TestShadowFindsEarlierWorkCachedOnlyOnTheModelThatDidIt(t *testing.T) {
	onLuna := func(cached int64) *record.Call {
		return shadowCall("t", "2", "luna", "gpt-6-luna", tokens(60_000, cached, 0))
	}
	inLoop := onLuna(10_000)
	inLoop.StepType = codex.StepTool
	for _, calls := range [][]*record.Call{
		{onLuna(50_000)},
		{inLoop},
		{{Header: at(0), ThreadID: "t", CallKind: "main", Status: record.StatusCompleted, Usage: tokens(10_000, 0, 0)}, onLuna(10_000)},
	} {
		expect(t, routingUnder(t, config.Default(), calls...), map[string]any{"shadow_estimate.routed_usd": 60_000 * 0.125 / 1e6})
	}
	// The instructions that a new thread finds cached are those of all threads, on any model.
	expect(t, routingUnder(t, config.Default(), onLuna(10_000)), map[string]any{"shadow_estimate.routed_usd": (50_000*0.125 + 10_000*0.01) / 1e6})
}
