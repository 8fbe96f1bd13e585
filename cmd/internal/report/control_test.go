package report

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

var thorough = flag.Bool("thorough", false, "simulate as many logs as the figures in docs/reports.md rest on")

// groupedCall is a thread's one call, which costs usd.
func groupedCall(thread, task string, group record.Group, usd float64) *record.Call {
	return &record.Call{
		Header: record.Header{Time: time.Unix(1_800_000_000, 0)}, TaskID: task, ThreadID: thread, CallKind: "main", Group: group,
		ActualModel: "gpt-6.1-terra", LatencyMS: new(1000 * usd),
		Usage: record.Usage{Input: new(int64(0)), Cached: new(int64(0)), Output: new(int64(usd / 5 * 1e6))},
	}
}

// effect is what routing does to a thread that would have cost usd: the share of its tokens
// that goes to a model at a tenth of the price, and how many times as many tokens it then needs.
type effect func(usd float64, random *rand.Rand) (lighter, tokens float64)

// threadCost has the spread of 577 public Codex threads.
func threadCost(random *rand.Rand) float64 { return math.Exp(1.45 * random.NormFloat64()) }

// simulateThread simulates one thread, whose id is its number.
func simulateThread(b *Report, n int, group record.Group, routing effect, random *rand.Rand) {
	id, usd := strconv.Itoa(n), threadCost(random)
	if group == record.GroupControl {
		b.add(groupedCall(id, id, group, usd))
		return
	}
	lighter, tokens := routing(usd, random)
	kept, moved := groupedCall(id, id, group, usd*tokens*(1-lighter)), groupedCall(id, id, group, usd*tokens*lighter)
	moved.Mode, moved.AskedModel, moved.ActualModel = record.ModeActive, moved.ActualModel, "gpt-6-luna"
	b.add(kept)
	b.add(moved)
}

func TestTheControlIntervalCoversTheTruth(t *testing.T) {
	controlThreads := []int{4}
	if *thorough {
		controlThreads = append(controlThreads, 20)
	}
	var coverages []float64
	dear := func(usd float64) float64 { return float64(one(usd > 3.4)) } // a fifth of the threads
	for name, routing := range map[string]effect{
		"none":                  func(float64, *rand.Rand) (float64, float64) { return 0, 1 },
		"on half, unevenly":     func(_ float64, r *rand.Rand) (float64, float64) { return max(0, 2*r.Float64()-1), 1 },
		"on the dearest":        func(usd float64, _ *rand.Rand) (float64, float64) { return dear(usd), 1 },
		"on the cheapest":       func(usd float64, _ *rand.Rand) (float64, float64) { return 1 - dear(usd), 1.2 },
		"undone by more tokens": func(_ float64, r *rand.Rand) (float64, float64) { return 0.5, 1 + 1.64*r.Float64() },
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var with, without float64
		for range 300_000 {
			usd := threadCost(random)
			lighter, tokens := routing(usd, random)
			with, without = with+usd*tokens*(1-0.9*lighter), without+usd
		}
		truth := with/without - 1
		for _, control := range controlThreads {
			const logs = 300
			var under, over int
			for range logs {
				b := newReport(Query{}, cost.Builtin())
				for i := range 10 * control {
					simulateThread(b, i, groupOf(i), routing, random)
				}
				b.finish()
				change := b.Routing.Control.CostChange
				under, over = under+one(change.High < truth), over+one(change.Low > truth)
			}
			covered := 1 - float64(under+over)/logs
			coverages = append(coverages, covered)
			t.Logf("effect %s, %d control threads: covered %.1f%%, saving overstated %.1f%%", name, control, 100*covered, 100*float64(under)/logs)
			if covered < 0.92 || under > logs/25 {
				t.Fail()
			}
		}
	}
	if median := stats.Summarize(coverages).P50; median > 0.975 {
		t.Errorf("the interval is wider than it need be: it covers %.1f%%", 100*median)
	}
}

func groupOf(thread int) record.Group {
	if thread%10 == 0 {
		return record.GroupControl
	}
	return record.GroupRouted
}

func TestLookingAgainAndAgainSeldomShowsASavingThatIsNotThere(t *testing.T) {
	logs := 20
	if *thorough {
		logs = 100
	}
	random := rand.New(rand.NewPCG(3, 4))
	var excluded, settled int
	for range logs {
		b := newReport(Query{}, cost.Builtin())
		var everExcluded, everSettled bool
		for i := range 200 {
			simulateThread(b, i, groupOf(i), func(float64, *rand.Rand) (float64, float64) { return 0, 1 }, random)
			if i%10 != 0 {
				continue
			}
			if c := compareGroups(b.Tasks); c.CostChange != nil && c.CostChange.High < 0 {
				everExcluded, everSettled = true, everSettled || c.Settled
			}
		}
		excluded, settled = excluded+one(everExcluded), settled+one(everSettled)
	}
	if t.Logf("of %d logs, the interval showed a saving in %d, and was settled in %d", logs, excluded, settled); settled > logs/20 {
		t.Fail()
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
	expect(t, figuresOf(t, calls...), map[string]any{"routing.control_group.settled": "true"})

	judge := groupedCall("judge", "r1", "", 1)
	judge.CallKind, judge.ActualModel = "verification", "unheard-of"
	silent := groupedCall("r1", "r1", record.GroupRouted, 1)
	silent.Usage = record.Usage{}
	for _, unknown := range [][]record.Record{{unpriced}, {judge}, {silent, silent, silent, silent}} {
		expect(t, figuresOf(t, slices.Concat(calls, unknown)...), map[string]any{"routing.control_group.cost_change": "null", "routing.control_group.settled": "false"})
	}
}
