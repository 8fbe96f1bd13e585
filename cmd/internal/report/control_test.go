package report

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

// groupedCall is a thread's one call, which costs usd.
func groupedCall(thread, task string, group record.Group, usd float64) *record.Call {
	return &record.Call{
		Header: record.Header{Time: time.Unix(1_800_000_000, 0)}, TaskID: task, ThreadID: thread, CallKind: "main", Group: group,
		ActualModel: "gpt-6.1-terra", LatencyMS: new(1000 * usd),
		Usage: record.Usage{Input: new(int64(0)), Cached: new(int64(0)), Output: new(int64(usd / 5 * 1e6))},
	}
}

func TestTheControlIntervalCoversTheTruth(t *testing.T) {
	// The logarithm of a thread's cost had this spread in 577 public Codex threads.
	threadCost := func(random *rand.Rand) float64 { return math.Exp(1.45 * random.NormFloat64()) }
	effects := map[string]func(usd float64, random *rand.Rand) float64{
		"none":              func(usd float64, _ *rand.Rand) float64 { return usd },
		"on half, unevenly": func(usd float64, random *rand.Rand) float64 { return usd * min(1, 0.1+1.8*random.Float64()) },
	}
	for name, routed := range effects {
		random := rand.New(rand.NewPCG(1, 2))
		var with, without float64
		for range 200_000 {
			usd := threadCost(random)
			with, without = with+routed(usd, random), without+usd
		}
		truth := with/without - 1
		for _, size := range []struct{ routed, control int }{{27, 3}, {45, 5}, {180, 20}} {
			const logs = 400
			covered := 0
			for range logs {
				b := newBuilder(Query{}, cost.Builtin())
				for i := range size.routed + size.control {
					id, usd, group := strconv.Itoa(i), threadCost(random), record.GroupControl
					if i < size.routed {
						usd, group = routed(usd, random), record.GroupRouted
					}
					b.add(groupedCall(id, id, group, usd))
				}
				change := b.finish().Routing.Control.CostChange
				covered += one(change.Low <= truth && truth <= change.High)
			}
			share := float64(covered) / logs
			if t.Logf("effect %s, %v: covered %.1f%%", name, size, 100*share); share < 0.92 || share > 0.985 {
				t.Fail()
			}
		}
	}
}

func TestAThreadCountsFromItsFirstTaskInAGroup(t *testing.T) {
	unpriced := groupedCall("c", "c3", record.GroupControl, 1)
	unpriced.ActualModel = "unheard-of"
	calls := []record.Record{
		groupedCall("a", "a1", "", 100), // before routing was on
		groupedCall("a", "a2", record.GroupRouted, 1),
		groupedCall("a", "a3", "", 2), // the user took another model
		&record.Task{Header: record.Header{Time: time.Unix(1_800_000_010, 0)}, TaskID: "a3", Ending: record.EndingStop},
		groupedCall("b", "b1", record.GroupRouted, 100), groupedCall("b", "b2", record.GroupControl, 100),
		groupedCall("c", "c1", record.GroupControl, 4),
		&record.Task{Header: record.Header{Time: time.Unix(1_800_009_000, 0)}, TaskID: "c1", Ending: record.EndingAbandoned},
	}
	expect(t, figuresOf(t, calls...).Get("routing.control_group"), map[string]any{
		"routed.threads": 1, "routed.turns": 2, "routed.cost.known_usd": 3, "routed.total_ms": 11_000,
		"control.cost.known_usd": 4, "control.total_ms": 4000, "regrouped_threads": 1, "cost_change": "null",
	})

	for i := range 20 {
		id := strconv.Itoa(i)
		calls = append(calls, groupedCall("r"+id, "r"+id, record.GroupRouted, 1+float64(i%3)), groupedCall("k"+id, "k"+id, record.GroupControl, 4+float64(i%3)))
	}
	if high := figuresOf(t, calls...).Get("routing.control_group.cost_change.high").Num; high > -0.4 {
		t.Errorf("a clear effect has the upper limit %v", high)
	}
	expect(t, figuresOf(t, append(calls, unpriced)...), map[string]any{"routing.control_group.cost_change": "null"})
}
