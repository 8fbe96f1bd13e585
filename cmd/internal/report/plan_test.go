package report

import (
	"testing"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

func tokens(input, cached, output int64) record.Usage {
	return record.Usage{Input: &input, Cached: &cached, CacheWrite: new(input - cached), Output: &output}
}

func at(minute int) record.Header {
	return record.Header{Time: time.Date(2027, 1, 2, 12, minute, 0, 0, time.UTC)}
}

func TestCallsArePricedByTheirSpeedAndLogin(t *testing.T) {
	call := func(kind codex.Kind, model, tier string, login codex.Login) *record.Call {
		return &record.Call{TaskID: "task", CallKind: kind, ActualModel: model, ServiceTier: tier, Login: login, Usage: tokens(100_000, 0, 0)}
	}
	got := figuresOf(t,
		call("main", "gpt-6.2-sol", "priority", codex.LoginChatGPT), // $0.25 twice; in credits $0.20 twice
		call("main", "gpt-5.5", "fast", codex.LoginAPIKey),          // $0.50, two and a half times
		call("main", "gpt-6.2-astra", "ultrafast", ""),              // $1 three times
		call("main", "gpt-6.1-sol", "ultrafast", ""),                // $0.25, assumed three times
		call("main", "gpt-6.1-terra", "flex", ""),
		call("guardian", "codex-auto-review", "priority", codex.LoginChatGPT),
		call("guardian", "gpt-6.1-terra", "", codex.LoginAPIKey),
	)
	expect(t, got.Get("usage"), map[string]any{
		"by_purpose.work.cost.known_usd": 0.5 + 1.25 + 3 + 0.75 + 0.125, "total.cost.known_credits": 10, "total.cost.assumed_price": 1,
		"added_by_speed.Fast.known_usd": 0.25 + 0.75, "added_by_speed.Fast.known_credits": 5, "added_by_speed.Fast.priced": 2,
		"added_by_speed.Ultrafast.known_usd": 2.5, "other_service_tier": 1,
		"by_purpose.guardian.cost.known_usd": 0.125, "by_purpose.guardian.cost.free": 1, "total.cost.unknown_price": 0,
	})
}

func TestLimitsKeepTheLatestFiguresAndEachPeak(t *testing.T) {
	call := func(minute int, percent float64) *record.Call {
		return &record.Call{Header: at(minute), Limits: codex.Limits{Primary: codex.Window{UsedPercent: percent, Minutes: 300}}}
	}
	expect(t, figuresOf(t, call(0, 80), call(10, 95), call(20, 1), call(5, 85), call(70, 7), &record.Call{Header: at(80)}), map[string]any{
		"limits.#.used_percent": "[7]", "limits.0.seen_at": `"2027-01-02T13:10:00Z"`, "limits.0.readings.#.used_percent": "[95,1,7]",
	})
}

func TestDroppedReasoningAndReviewClassesAreCounted(t *testing.T) {
	expect(t, figuresOf(t,
		&record.Call{CallKind: "main", Switched: true, InputTransformations: map[string]int{"model_mismatch": 3}},
		&record.Call{CallKind: "main", InputTransformations: map[string]int{"model_mismatch": 3, "prefix_mismatch": 1}},
		&record.Review{Classes: []string{"git-local", "read"}, Eligible: true, Candidate: "allow", Decision: "allow", Waited: true, ElapsedMS: new(300.0)},
		&record.Review{Classes: []string{"read"}, Decision: "defer", Waited: true, ElapsedMS: new(100.0), Guardian: &record.Guardian{Outcome: "deny", ElapsedMS: new(4000.0)}},
	), map[string]any{
		"routing.dropped_reasoning.calls": 2, "routing.dropped_reasoning.switched_calls": 1, "routing.dropped_reasoning.items.model_mismatch": 6,
		"approvals.classes.read":              `{"reviews":2,"eligible":1,"jev_allows":1,"fast_allows":1,"guardian_denies":1}`,
		"approvals.classes.git-local.reviews": 1, "approvals.estimated_spared_ms": 3600,
	})
}
