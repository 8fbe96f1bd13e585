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

	prices cost.Table
	// lastInput holds each thread's latest input, which its cache could still have.
	lastInput map[string]int64
	// caches follows each thread in shadow along the route that it would have taken.
	caches map[string]*cost.Caches
	// The baseline is estimated for the calls that were routed, and routing for those in shadow.
	active, shadow                Estimate
	jev, wait, firstEvent, answer stats.Timings
}

// Dropped is the earlier reasoning that upstream said it left out of a call's input.
type Dropped struct {
	Calls int `json:"calls"`
	// Switched counts those of the Calls that changed model or effort.
	Switched int `json:"switched_calls"`
	// Items counts by upstream's reason. An item counts again in each call that drops it.
	Items map[string]int `json:"items"`
}

func newRouting(prices cost.Table) Routing {
	return Routing{
		Evidence: Observed, Modes: map[record.Mode]int{}, Sources: map[record.Source]int{},
		Reasons: map[string]int{}, Choices: map[string]map[string]int{}, Dropped: Dropped{Items: map[string]int{}},
		prices: prices, caches: map[string]*cost.Caches{}, lastInput: map[string]int64{},
	}
}

func (r *Routing) addCall(task *Task, c *record.Call, use Use) {
	r.Modes[c.Mode]++
	r.Sources[c.RouteSource]++
	if c.FallbackReason != "" {
		r.Reasons[c.FallbackReason]++
	}
	r.addChoice(&c.Answer)
	r.addChoice(c.Alias)
	r.firstEvent.Add(c.FirstEventMS)
	r.answer.Add(c.LatencyMS)
	if len(c.InputTransformations) > 0 {
		r.Dropped.Calls++
		r.Dropped.Switched += one(c.Switched)
		for reason, n := range c.InputTransformations {
			r.Dropped.Items[reason] += n
		}
	}

	lastInput, continues := r.lastInput[c.ThreadID]
	if c.Mode == record.ModeActive {
		r.wait.Add(c.WaitMS)
	}
	r.estimate(task, c, use.Cost, lastInput)
	if c.Status != record.StatusCompleted {
		return
	}
	r.lastInput[c.ThreadID] = *cmp.Or(c.Input, &lastInput)
	if c.Switched {
		r.Switched.Add(use)
	} else if continues {
		r.Unswitched.Add(use)
	}
}

func (r *Routing) addChoice(a *record.Answer) {
	if a == nil || a.JevChoice == "" {
		return
	}
	version := a.JevResolvedVersion
	if a.JevRequestedVersion != version {
		version += " as " + a.JevRequestedVersion
	}
	if r.Choices[version] == nil {
		r.Choices[version] = map[string]int{}
	}
	r.Choices[version][a.JevChoice]++
}

func (r *Routing) finish(tasks []*Task) {
	r.JevMS, r.WaitMS = r.jev.Summarize(), r.wait.Summarize()
	r.FirstEventMS, r.ModelMS = r.firstEvent.Summarize(), r.answer.Summarize()
	for _, task := range tasks {
		if task.Segment.Mode == record.ModeActive {
			r.active.Overhead.Add(task.VerificationCost)
		}
	}
	r.Estimate, r.Shadow = r.active.finish(), r.shadow.finish()
	r.Control = compareGroups(tasks)
}
