package report

import (
	"cmp"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

// Routing is what became of the calls of the main loop and its sub-agents.
type Routing struct {
	Evidence Evidence              `json:"evidence"`
	Modes    map[record.Mode]int   `json:"modes"`
	Sources  map[record.Source]int `json:"sources"`
	// Reasons counts why Jev's choice did not run.
	Reasons map[string]int `json:"fallback_reasons"`
	// Choices counts what each version of Jev chose, in shadow too.
	Choices map[string]map[string]int `json:"jev_choices"`
	// Switched and Unswitched divide the completed calls. A thread's first call
	// is in neither, since its cache is cold whatever the router does.
	Switched   Use `json:"switched"`
	Unswitched Use `json:"unswitched"`
	// The times include failures. WaitMS is how long a routed call was held.
	JevMS        *stats.Quantiles `json:"jev_ms"`
	WaitMS       *stats.Quantiles `json:"wait_ms"`
	FirstEventMS *stats.Quantiles `json:"first_event_ms"`
	ModelMS      *stats.Quantiles `json:"model_ms"`
	// Estimate is nil if no routed call could be priced both ways.
	Estimate *Estimate `json:"estimate"`
}

// Estimate sets the routed calls against the pair that Codex had asked for. It
// assumes that this pair would have used the same tokens and kept its cache.
type Estimate struct {
	Evidence Evidence `json:"evidence"`
	Calls    int      `json:"calls"`
	// Unknown counts the routed calls that are on neither side, for want of usage or a price.
	Unknown     int     `json:"unknown"`
	RoutedUSD   float64 `json:"routed_usd"`
	BaselineUSD float64 `json:"baseline_usd"`
	// Overhead is Jev for these calls, and the verification of their tasks.
	Overhead cost.Cost `json:"overhead"`
}

type routingTally struct {
	Routing
	prices   cost.Table
	estimate Estimate
	// lastInput holds each thread's latest input, which its cache could still have.
	lastInput                     map[string]int64
	jev, wait, firstEvent, answer stats.Timings
}

func newRoutingTally(prices cost.Table) *routingTally {
	return &routingTally{
		Routing: Routing{
			Evidence: Observed, Modes: map[record.Mode]int{}, Sources: map[record.Source]int{},
			Reasons: map[string]int{}, Choices: map[string]map[string]int{},
		},
		prices: prices, estimate: Estimate{Evidence: Estimated}, lastInput: map[string]int64{},
	}
}

func (t *routingTally) addCall(c *record.Call, use Use) {
	t.Modes[c.Mode]++
	t.Sources[c.RouteSource]++
	if c.FallbackReason != "" {
		t.Reasons[c.FallbackReason]++
	}
	t.addChoice(&c.Answer)
	if c.Alias != nil {
		t.addChoice(c.Alias)
	}
	t.firstEvent.Add(c.FirstEventMS)
	t.answer.Add(c.LatencyMS)

	lastInput, continues := t.lastInput[c.ThreadID]
	if c.Mode == record.ModeActive {
		t.wait.Add(c.WaitMS)
		t.addEstimate(c, use.Cost, lastInput)
	}
	if c.Status != record.StatusCompleted {
		return
	}
	t.lastInput[c.ThreadID] = *cmp.Or(c.Input, &lastInput)
	if c.Switched {
		t.Switched.Add(use)
	} else if continues {
		t.Unswitched.Add(use)
	}
}

func (t *routingTally) addJev(c *record.Call, use record.JevUse, cost cost.Cost) {
	t.jev.Add(use.JevLatencyMS)
	if c.Mode == record.ModeActive {
		t.estimate.Overhead.Add(cost)
	}
}

func (t *routingTally) addChoice(a *record.Answer) {
	if a.JevChoice == "" {
		return
	}
	version := a.JevResolvedVersion
	if a.JevRequestedVersion != version {
		version += " as " + a.JevRequestedVersion
	}
	if t.Choices[version] == nil {
		t.Choices[version] = map[string]int{}
	}
	t.Choices[version][a.JevChoice]++
}

func (t *routingTally) addEstimate(c *record.Call, cost cost.Cost, lastInput int64) {
	e := &t.estimate
	if refused(c) {
		return
	}
	usage := c.Usage
	if c.Switched && cost.Priced > 0 {
		usage = WithCached(usage, max(*usage.Cached, min(lastInput, *usage.Input)))
	}
	baseline := t.prices.Call(c.AskedModel, usage)
	if cost.Priced == 0 || baseline.Priced == 0 {
		e.Unknown++
		return
	}
	e.Calls++
	e.RoutedUSD += cost.USD
	e.BaselineUSD += baseline.USD
}

// WithCached returns a known usage as it would be with that many tokens read
// from the cache. What is no longer read is written, if the server bills writes.
func WithCached(u record.Usage, cached int64) record.Usage {
	if known(u.CacheWrite) > 0 {
		u.CacheWrite = new(max(0, *u.CacheWrite+*u.Cached-cached))
	}
	u.Cached = &cached
	return u
}

func (t *routingTally) finish(tasks []*Task) Routing {
	t.JevMS, t.WaitMS = t.jev.Summarize(), t.wait.Summarize()
	t.FirstEventMS, t.ModelMS = t.firstEvent.Summarize(), t.answer.Summarize()
	for _, task := range tasks {
		if task.Segment.Mode == record.ModeActive {
			t.estimate.Overhead.Add(task.VerificationCost)
		}
	}
	if t.estimate.Calls > 0 {
		t.Estimate = new(t.estimate)
	}
	return t.Routing
}
