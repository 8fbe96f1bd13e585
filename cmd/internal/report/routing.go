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
	// Estimate is over the routed calls, and Shadow over those that would have been. Each is nil if it has none.
	Estimate *Estimate `json:"estimate"`
	Shadow   *Estimate `json:"shadow_estimate"`
	// Control is nil if no thread was in either group.
	Control *Control `json:"control_group"`
	Dropped Dropped  `json:"dropped_reasoning"`
}

// Dropped is the earlier reasoning that upstream said it left out of a call's input.
type Dropped struct {
	Calls int `json:"calls"`
	// Switched counts those of the Calls that changed model or effort.
	Switched int `json:"switched_calls"`
	// Items counts by upstream's reason. An item counts again in each call that drops it.
	Items map[string]int `json:"items"`
}

type routingTally struct {
	Routing
	prices cost.Table
	// lastInput holds each thread's latest input, which its cache could still have.
	lastInput map[string]int64
	// caches follows each thread in shadow along the route that it would have taken.
	caches map[string]*cost.Caches
	// The baseline is estimated for the calls that were routed, and routing for those in shadow.
	active, shadow                Estimate
	jev, wait, firstEvent, answer stats.Timings
}

func newRoutingTally(prices cost.Table) *routingTally {
	return &routingTally{
		Routing: Routing{
			Evidence: Observed, Modes: map[record.Mode]int{}, Sources: map[record.Source]int{},
			Reasons: map[string]int{}, Choices: map[string]map[string]int{}, Dropped: Dropped{Items: map[string]int{}},
		},
		prices: prices, caches: map[string]*cost.Caches{}, lastInput: map[string]int64{},
	}
}

func (t *routingTally) addCall(task *Task, c *record.Call, use Use) {
	t.Modes[c.Mode]++
	t.Sources[c.RouteSource]++
	if c.FallbackReason != "" {
		t.Reasons[c.FallbackReason]++
	}
	t.addChoice(&c.Answer)
	t.addChoice(c.Alias)
	t.firstEvent.Add(c.FirstEventMS)
	t.answer.Add(c.LatencyMS)
	if len(c.InputTransformations) > 0 {
		t.Dropped.Calls++
		t.Dropped.Switched += one(c.Switched)
		for reason, n := range c.InputTransformations {
			t.Dropped.Items[reason] += n
		}
	}

	lastInput, continues := t.lastInput[c.ThreadID]
	if c.Mode == record.ModeActive {
		t.wait.Add(c.WaitMS)
	}
	t.estimate(task, c, use.Cost, lastInput)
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

func (t *routingTally) addChoice(a *record.Answer) {
	if a == nil || a.JevChoice == "" {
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

func (t *routingTally) finish(tasks []*Task) Routing {
	t.JevMS, t.WaitMS = t.jev.Summarize(), t.wait.Summarize()
	t.FirstEventMS, t.ModelMS = t.firstEvent.Summarize(), t.answer.Summarize()
	t.finishEstimates(tasks)
	t.Control = compareGroups(tasks)
	return t.Routing
}
