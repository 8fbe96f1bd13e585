package report

import (
	"cmp"
	"slices"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// Estimate prices some calls both routed and on the baseline, the user's own model. One side
// ran. The other is assumed to have used the same tokens.
type Estimate struct {
	Evidence Evidence `json:"evidence"`
	Calls    int      `json:"calls"`
	// Unknown counts the calls that are on neither side, for want of usage or a price.
	Unknown int `json:"unknown"`
	// Assumed counts the calls with an assumed price on either side.
	Assumed     int      `json:"assumed_price"`
	Baselines   []string `json:"baseline_models"`
	RoutedUSD   float64  `json:"routed_usd"`
	BaselineUSD float64  `json:"baseline_usd"`
	// Overhead is Jev for these calls, and the verification of their tasks.
	Overhead cost.Cost `json:"overhead"`
}

// add returns how much less the call costs routed, if that is known.
func (e *Estimate) add(baselineModel string, routed, baseline cost.Cost) (sparedUSD float64) {
	if routed.Priced == 0 || baseline.Priced == 0 {
		e.Unknown++
		return 0
	}
	e.Calls++
	e.Assumed += max(routed.Assumed, baseline.Assumed)
	e.RoutedUSD += routed.USD
	e.BaselineUSD += baseline.USD
	if !slices.Contains(e.Baselines, baselineModel) {
		e.Baselines = append(e.Baselines, baselineModel)
	}
	return baseline.USD - routed.USD
}

// maxInstructions is more than any of 577 real threads found cached at its first call.
const maxInstructions = 20_000

// estimate takes a call of the work, what it cost, and the input of its thread's call before.
func (r *Routing) estimate(task *Task, c *record.Call, paid cost.Cost, previousInput int64) {
	if refused(c) {
		return
	}
	baseline, caches := cmp.Or(c.BaselineModel, c.AskedModel), r.caches[c.ThreadID]
	switch {
	// Until Jev has answered in a thread, as without a key or consent, there is no route to follow.
	case c.Mode == record.ModeShadow && c.WouldModel != "" && (caches != nil || c.JevChoice != ""):
		if caches == nil {
			// Records do not say where a thread began, so any sign of earlier work counts.
			midway := previousInput > 0 || c.StepType != codex.StepUserTurn || known(c.Cached) > maxInstructions
			caches = &cost.Caches{KeptFor: cost.CacheLife, Midway: midway}
			r.caches[c.ThreadID] = caches
		}
		usage := caches.Run(codex.Pair{Model: baseline, Effort: c.BaselineEffort}, codex.Pair{Model: c.WouldModel, Effort: c.WouldEffort}, c.Time, c.Usage)
		r.shadow.add(baseline, r.prices.Bill(c, c.WouldModel, usage), paid)
	case c.Mode == record.ModeActive:
		usage := c.Usage
		if c.Switched {
			usage = cost.Unswitched(usage, previousInput)
		}
		task.sparedUSD += r.active.add(baseline, paid, r.prices.Bill(c, baseline, usage))
	case caches != nil && c.ActualModel != "":
		// Routing would not have moved this call, but could have left its cache cold.
		ran := codex.Pair{Model: c.ActualModel, Effort: c.ActualEffort}
		if usage := caches.Run(ran, ran, c.Time, c.Usage); known(usage.Cached) != known(c.Cached) {
			r.shadow.Overhead.Add(cost.Cost{USD: r.prices.Bill(c, c.ActualModel, usage).USD - paid.USD})
		}
	}
}

func (r *Routing) addJev(c *record.Call, use record.JevUse, spent cost.Cost) {
	r.jev.Add(use.JevLatencyMS)
	if c.Mode == record.ModeActive {
		r.active.Overhead.Add(spent)
	} else if c.WouldModel != "" {
		r.shadow.Overhead.Add(spent)
	}
}

// finish returns nil if no call could be priced both ways.
func (e *Estimate) finish() *Estimate {
	if e.Calls == 0 {
		return nil
	}
	e.Evidence = Estimated
	return e
}

// EstimateJudge adds to the shadow estimate the verification that routing would have needed under these settings.
func (r *Report) EstimateJudge(settings *config.Settings) {
	judge := router.JudgeCost(settings, nil, r.Prices, 0)
	for _, task := range r.Tasks {
		// Records do not say whether a task changed files, so each is taken to need the judge.
		if r.Routing.Shadow != nil && task.lighter && task.Segment.Mode != record.ModeActive && task.VerificationCost.Priced == 0 {
			r.Routing.Shadow.Overhead.Add(judge)
		}
	}
}
