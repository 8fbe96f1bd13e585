package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/report"
)

// EstimateLabel goes with every figure of an [Estimate].
const EstimateLabel = "ESTIMATED/COUNTERFACTUAL"

const (
	// jevTimeout is long enough to wait out a rate limit.
	jevTimeout = time.Minute
	// maxOutages is how many failures in a row end a replay.
	maxOutages = 5
)

// Estimate prices the calls of the main loop and its sub-agents again, as they would have been
// routed. It assumes that any model would have used the same tokens and done the same work.
type Estimate struct {
	Evidence report.Evidence `json:"evidence"`
	Label    string          `json:"label"`
	Calls    int             `json:"calls"`
	// Baseline is what the calls cost as they really ran. BaselineModel took the most of them.
	BaselineModel string    `json:"baseline_model"`
	Baseline      cost.Cost `json:"baseline"`
	// BoundUSD is the most that the balances would have let switching lose.
	BoundUSD float64  `json:"bound_usd"`
	Policies []Policy `json:"policies"`
}

// Policy is the same calls as the router would have sent them under one scope.
type Policy struct {
	Scope config.Scope `json:"scope"`
	// CacheKept is the estimate, in which a model that a thread has left keeps its cache for
	// as long as OpenAI says. In CacheLost every switch loses it. Both include Jev and the judge.
	CacheKept cost.Cost `json:"cache_kept"`
	CacheLost cost.Cost `json:"cache_lost"`
	// MostBehindUSD is the largest loss at any moment, in either case. Like the bound, it leaves out a model that a prompt asked for.
	MostBehindUSD float64 `json:"most_behind_usd"`

	// The rest goes with CacheKept.
	Jev      cost.Cost      `json:"jev"`
	Judge    cost.Cost      `json:"judge"`
	Switches int            `json:"switches"`
	Pairs    map[string]int `json:"pairs"`
	Reasons  map[string]int `json:"fallback_reasons"`
}

// Estimator puts stored calls to the live router, with the pair that each really ran on as its baseline.
type Estimator struct {
	// settings holds one for each scope.
	settings  []config.Settings
	catalogue codex.Catalogue
	jev       jev.Asker

	mu      sync.Mutex
	answers map[[sha256.Size]byte]func() (jev.Response, error)
	// outages holds Jev's latest failures in a row.
	outages []error
}

// NewEstimator sends Jev only what settings.Router.Send and settings.Privacy allow.
// With no scopes it uses that of the settings.
func NewEstimator(settings config.Settings, scopes []config.Scope, catalogue codex.Catalogue, asker jev.Asker) *Estimator {
	e := &Estimator{catalogue: catalogue, jev: asker, answers: map[[sha256.Size]byte]func() (jev.Response, error){}}
	settings.Enabled, settings.Router.Mode, settings.Router.ControlShare = true, config.ModeActive, 0
	settings.Router.Timeout.Duration, settings.Jev.ShadowModel = jevTimeout, ""
	settings.Router.Tiers = router.ResolveTiers(settings.Router.Tiers, catalogue) // once, and not for each call
	if len(scopes) == 0 {
		scopes = []config.Scope{settings.Router.Scope}
	}
	for _, settings.Router.Scope = range scopes {
		e.settings = append(e.settings, settings)
	}
	return e
}

// Ask implements jev.Asker, and sends each distinct question once. The same calls are routed
// several times, and each time they must get the same answers at no further cost.
func (e *Estimator) Ask(ctx context.Context, request jev.Request) (jev.Response, error) {
	body, err := request.Encode()
	if err != nil {
		return jev.Response{}, jev.Rejected
	}
	key := sha256.Sum256(body)
	e.mu.Lock()
	if e.answers[key] == nil {
		e.answers[key] = sync.OnceValues(func() (jev.Response, error) {
			response, err := e.jev.Ask(ctx, request)
			e.mu.Lock()
			defer e.mu.Unlock()
			if jev.Reason(err).Outage() {
				e.outages = append(e.outages, err)
				delete(e.answers, key) // an outage says nothing of the question, so the next call asks again
			} else {
				e.outages = nil
			}
			return response, err
		})
	}
	answer := e.answers[key]
	e.mu.Unlock()
	return answer()
}

// failure returns an error if Jev keeps failing, or has not answered once when all has been asked.
func (e *Estimator) failure(allAsked bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if n := len(e.outages); n >= maxOutages || allAsked && n > 0 && len(e.answers) == 0 {
		return hint.With(fmt.Errorf("no estimate, since Jev keeps failing: %w", e.outages[n-1]), "`jevctl doctor` checks the key and the service")
	}
	return nil
}

// fetchAnswers routes one thread alone and keeps only Jev's answers. Several threads can
// do so at once, and the estimate, which takes one call at a time, then seldom waits for Jev.
func (e *Estimator) fetchAnswers(ctx context.Context, prices cost.Table, thread storedThread) error {
	for i := range e.settings {
		if err := e.simulate(ctx, new(Policy), &e.settings[i], prices, cost.CacheLife, thread); err != nil {
			return err
		}
	}
	return nil
}

// estimate routes the calls of all threads in the order in which they ran, since they share the balances.
func (e *Estimator) estimate(ctx context.Context, prices cost.Table, threads []storedThread) (*Estimate, error) {
	calls := slices.Concat(threads...)
	slices.SortStableFunc(calls, func(a, b *storedCall) int { return a.time.Compare(b.time) })
	estimate := asTheyRan(prices, calls)
	for i := range e.settings {
		var kept, lost Policy
		var both errgroup.Group
		both.Go(func() error { return e.simulate(ctx, &kept, &e.settings[i], prices, cost.CacheLife, calls) })
		both.Go(func() error { return e.simulate(ctx, &lost, &e.settings[i], prices, 0, calls) })
		if err := both.Wait(); err != nil {
			return nil, err
		}
		kept.CacheLost, kept.MostBehindUSD = lost.CacheKept, max(kept.MostBehindUSD, lost.MostBehindUSD)
		estimate.Policies = append(estimate.Policies, kept)
	}
	return estimate, e.failure(true)
}

func asTheyRan(prices cost.Table, calls []*storedCall) *Estimate {
	e := &Estimate{Evidence: report.Estimated, Label: EstimateLabel, Calls: len(calls)}
	callsByModel, usdByBaseline := map[string]int{}, map[codex.Pair]float64{}
	for _, c := range calls {
		model := c.turn.Asked.Model
		paid := prices.Call(model, c.usage)
		e.Baseline.Add(paid)
		usdByBaseline[c.turn.Asked] += paid.USD
		if callsByModel[model]++; callsByModel[model] > callsByModel[e.BaselineModel] {
			e.BaselineModel = model
		}
	}
	for baseline, usd := range usdByBaseline {
		e.BoundUSD += prices.Price(baseline.Model).Bound(usd)
	}
	return e
}
