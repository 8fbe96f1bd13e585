package report

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

func figures(t *testing.T, dir string, query Query) gjson.Result {
	t.Helper()
	r, err := Build(dir, query, cost.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return gjson.ParseBytes(text)
}

func figuresOf(t *testing.T, records ...record.Record) gjson.Result {
	t.Helper()
	dir := t.TempDir()
	log := record.NewLog(dir)
	for _, r := range records {
		log.Append(r)
	}
	return figures(t, dir, Query{})
}

// expect takes a number, or a string of JSON, for each path.
func expect(t *testing.T, got gjson.Result, want map[string]any) {
	t.Helper()
	for path, value := range want {
		found, ok := got.Get(path), false
		switch value := value.(type) {
		case int:
			ok = found.Type == gjson.Number && found.Num == float64(value)
		case float64:
			ok = found.Type == gjson.Number && math.Abs(found.Num-value) < 1e-9
		case string:
			ok = found.Raw == value
		}
		if !ok {
			t.Errorf("%s is %s, want %v", path, found.Raw, value)
		}
	}
}

// The log holds a refused call and its retry, a copied line, a cancelled call, a model with
// no price, timeouts of Jev, two policies and Jev versions, a newer schema and a torn last line.
func TestFiguresEqualThoseWorkedOutOnPaper(t *testing.T) {
	// Tokens times dollars per million, in the order of the log.
	const (
		a1       = (10_000*1.25 + 1000*5) / 1e6
		a2       = (12_000*0.125 + 2000*0.5) / 1e6
		a3       = 14_000 * 0.125 / 1e6
		guardian = (20_000*1.0 + 100*5) / 1e6
		a4       = (14_000*0.01 + 2000*0.125 + 1000*0.5) / 1e6
		judge    = (5000*2.0 + 500*10) / 1e6
		title    = 1000 * 0.1 / 1e6
		c1       = (1000*1 + 1000*0.05 + 200*5) / 1e6
		routing  = 4 * 1000 * 0.042 / 1e6
		jev      = routing + 3*5000*0.042/1e6
		tasks    = a1 + a2 + a3 + a4 + guardian + judge + c1 + jev
		// The same four calls on the baseline, each finding the previous one's input in the cache.
		baseline = a1 + ((10_000+12_000+14_000)*0.05+3*2000*1.25+3000*5)/1e6
	)
	expect(t, figures(t, "testdata", Query{}), map[string]any{
		"skipped_lines": `{"damaged":1,"newer":1}`, "repeated_records": 1,

		"metrics.tasks":                            4,
		"metrics.completion_rate.value":            1.0 / 3,
		"metrics.completion_rate.unknown":          1,
		"metrics.completion_rate.evidence":         `"observed"`,
		"metrics.first_pass_rate.value":            1.0 / 3,
		"metrics.critical_failure_rate.value":      1.0 / 2, // nobody knows how the third ended
		"metrics.root_takeover_rate.value":         1.0 / 3,
		"metrics.cost_per_task_usd.value":          tasks / 3,
		"metrics.cost_per_task_usd.unknown":        4,
		"metrics.frontier_tokens_per_task.value":   32_000.0 / 3,
		"metrics.jev_cost_share.value":             jev / tasks,
		"metrics.switches_per_task.value":          2.0 / 3, // one changes only the effort
		"outcomes.verification_cost_share.value":   judge / tasks,
		"outcomes.correction_cycles":               2,
		"usage.total.cost.known_usd":               tasks + title,
		"usage.total.cost.unknown_usage":           3,
		"usage.total.cost.unknown_price":           1,
		"usage.total.refused":                      1,
		"usage.by_tier.luna.cost.known_usd":        a2 + a3 + a4,
		"usage.by_tier.luna.calls":                 4,
		"usage.by_purpose.guardian.calls":          1,
		"usage.by_purpose.guardian.input_tokens":   20_000, // though its review tells of them too
		"usage.by_purpose.guardian.total_ms":       3000,
		"usage.by_purpose.guardian.cost.known_usd": guardian,

		"routing.switched.cost.known_usd":     a2 + a3,
		"routing.switched.cached_tokens":      0,
		"routing.unswitched.cost.known_usd":   a4,
		"routing.unswitched.cached_tokens":    14_000,
		"routing.fallback_reasons.timeout":    1,
		"routing.jev_ms":                      `{"count":5,"mean":360,"p50":300,"p95":800,"p99":800}`,
		"routing.estimate.evidence":           `"estimated"`,
		"routing.estimate.routed_usd":         a1 + a2 + a3 + a4,
		"routing.estimate.baseline_usd":       baseline,
		"routing.estimate.overhead.known_usd": routing + judge,
		"routing.estimate.unknown":            2,

		"approvals.funnel.#.passed":                    `[4,4,4,3,2,1]`,
		"approvals.funnel.3.held_back":                 `{"jev_timeout":1}`,
		"approvals.fast_allows":                        1,
		"approvals.agreement_with_guardian.both_allow": 1,
		"approvals.total_ms":                           `{"count":4,"mean":3425,"p50":3000,"p95":5500,"p99":5500}`,
		"approvals.untimed":                            1,
		"approvals.payoff":                             `{"evidence":"estimated","reviews":4,"tj_ms":600,"tg_ms":3500,"p":0.5,"holds":true}`,

		"segments.#.policy_version":                  `["call-1","turn-1","",""]`,
		"segments.#.jev_resolved_version":            `["jev-1.14.0","jev-1.13.0","",""]`,
		"segments.#.metrics.completion_rate.value":   `[1,0,null,null]`,
		"segments.1.metrics.cost_per_task_usd.value": `null`, // only Jev's part of it has a price
	})
}

func TestAQuerySelects(t *testing.T) {
	expect(t, figures(t, "testdata", Query{Task: "sk-c"}), map[string]any{
		"tasks.#.task_id": `["task-c"]`, "usage.total.calls": 1, "approvals.reviews": 0,
	})
	later := record.Period{Since: time.Date(2027, 1, 2, 12, 0, 18, 0, time.UTC)}
	expect(t, figures(t, "testdata", Query{Period: later}), map[string]any{"tasks.#.task_id": `["task-c","task-d"]`})
}

func TestNoRecordsGiveNoFigures(t *testing.T) {
	expect(t, figures(t, t.TempDir(), Query{}), map[string]any{
		"metrics.@values.#.value": `[null,null,null,null,null,null,null,null]`,
		"routing.estimate":        `null`, "approvals.payoff": `null`, "approvals.total_ms": `null`,
	})
}

func TestAWithdrawnAllowSkippedNothing(t *testing.T) {
	dir := t.TempDir()
	log, use := record.NewLog(dir), record.JevUse{JevInputTokens: new(int64(100))}
	log.Append(&record.Review{TaskID: "task", ReviewID: "r", Decision: "allow", JevUse: use})
	log.Append(&record.Review{TaskID: "task", ReviewID: "r", Decision: "defer", JevUse: use, Withdraws: "allow", Reason: "settings_changed"})
	expect(t, figures(t, dir, Query{}), map[string]any{
		"approvals.reviews": 1, "approvals.fast_allows": 0, "approvals.funnel.5.held_back.settings_changed": 1, "approvals.funnel.5.passed": 0,
	})
}

func TestACopiedLogCountsOnceHoweverLongItsTask(t *testing.T) {
	dir, n := t.TempDir(), 2*maxSeen
	log := record.NewLog(dir)
	for i := range 2 * n {
		log.Append(&record.Call{CallKind: "main", ResponseID: strconv.Itoa(i % n)})
	}
	expect(t, figures(t, dir, Query{}), map[string]any{"usage.total.calls": n, "repeated_records": n})
}

func TestAnInterruptedSwitchCounts(t *testing.T) {
	dir := t.TempDir()
	record.NewLog(dir).Append(&record.Call{TaskID: "task", CallKind: "main", Switched: true, Status: record.StatusCancelled})
	expect(t, figures(t, dir, Query{}), map[string]any{"metrics.switches_per_task.value": 1})
}

func TestLastTask(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	log := record.NewLog(dir)
	call := func(task, thread string, age time.Duration) {
		log.Append(&record.Call{Header: record.Header{Time: now.Add(-age)}, TaskID: task, ThreadID: thread, CallKind: "main"})
	}
	check := func(ownThread, want string) {
		t.Helper()
		if query, err := LastTask(dir, ownThread); err != nil || query.Task != want {
			t.Errorf("from thread %q: got %q (%v), want %q", ownThread, query.Task, err, want)
		}
	}
	check("", "")
	call("old", "t1", 1000*time.Hour)
	check("", "old")
	call("asking", "t1", time.Second)
	log.Append(&record.Task{TaskID: "old"}) // an abandoned task is concluded late
	check("", "asking")
	check("t1", "old")
	check("t2", "asking")
}
