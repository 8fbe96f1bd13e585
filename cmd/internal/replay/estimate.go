package replay

import (
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
)

// EstimateLabel goes with every figure of an [Estimate].
const EstimateLabel = "ESTIMATED/COUNTERFACTUAL"

// Estimate re-prices the calls of the main loop and its sub-agents. It assumes
// that any model would have used the same tokens and done the same work.
type Estimate struct {
	Evidence report.Evidence `json:"evidence"`
	Label    string          `json:"label"`
	Calls    int             `json:"calls"`
	// BaselineModel took every call of Baseline, which never switches and so keeps its cache.
	BaselineModel string    `json:"baseline_model"`
	Baseline      cost.Cost `json:"baseline"`
	Policies      []Policy  `json:"policies"`
}

// Policy is the same calls as the router would have sent them under one scope.
type Policy struct {
	Scope config.Scope `json:"scope"`
	// CacheKept has each call find the cache as it really did. CacheLost has a
	// call find nothing after a switch. Both include Jev.
	CacheKept cost.Cost `json:"cache_kept"`
	CacheLost cost.Cost `json:"cache_lost"`
	// Jev is what a running agent would have asked: each distinct question once a turn.
	Jev      cost.Cost      `json:"jev"`
	Switches int            `json:"switches"`
	Pairs    map[string]int `json:"pairs"`
	Reasons  map[string]int `json:"fallback_reasons"`
}

func newEstimate(r *Router) *Estimate {
	e := &Estimate{Evidence: report.Estimated, Label: EstimateLabel, BaselineModel: r.baseline.Model}
	for _, scope := range scopes {
		e.Policies = append(e.Policies, Policy{Scope: scope, Pairs: map[string]int{}, Reasons: map[string]int{}})
	}
	return e
}

func (e *Estimate) add(prices cost.Table, jevModel string, usage record.Usage, routes []route) {
	e.Calls++
	e.Baseline.Add(prices.Call(e.BaselineModel, usage))
	for i, route := range routes {
		p := &e.Policies[i]
		kept := prices.Call(route.pair.Model, usage)
		lost := kept
		if route.switched {
			p.Switches++
			if kept.Priced > 0 {
				lost = prices.Call(route.pair.Model, cost.WithCached(usage, 0))
			}
		}
		jev := prices.Jev(jevModel, route.jev)
		kept.Add(jev)
		lost.Add(jev)
		p.Jev.Add(jev)
		p.CacheKept.Add(kept)
		p.CacheLost.Add(lost)
		p.Pairs[route.pair.String()]++
		if route.reason != "" {
			p.Reasons[route.reason]++
		}
	}
}
