package compare

import (
	"fmt"
	"slices"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

// Verdict is what a comparison shows. Quality is judged before cost.
type Verdict string

// The verdicts.
const (
	// Unfinished keeps a comparison that is stopped while it looks good from passing for a result.
	Unfinished Verdict = "unfinished"
	// NeverRouted means that Jev chose for no call, so the arms differ only by chance and overhead.
	NeverRouted Verdict = "never_routed"
	// WorseQuality means that fewer routed runs were accepted, whatever they cost.
	WorseQuality Verdict = "worse_quality"
	NoneAccepted Verdict = "none_accepted"
	UnknownCost  Verdict = "unknown_cost"
	// Saved and Lost mean that the whole interval of the difference is on that side of zero.
	Saved        Verdict = "saved"
	Lost         Verdict = "lost"
	Inconclusive Verdict = "inconclusive"
)

// Compared is the result over the pairs whose two runs have both ended.
type Compared struct {
	SchemaVersion int             `json:"schema_version"`
	Evidence      report.Evidence `json:"evidence"`
	Cache         Cache           `json:"cache"`
	Seed          uint64          `json:"seed"`
	BaselinePair  string          `json:"baseline_pair"`
	Pairs         int             `json:"pairs"`
	PlannedPairs  int             `json:"planned_pairs"`
	Baseline      ArmResult       `json:"baseline"`
	Routed        ArmResult       `json:"routed"`
	// The differences are the mean of routed less baseline, over the pairs. They
	// are nil for fewer than two.
	CostDifference *stats.Interval `json:"cost_difference_usd"`
	TimeDifference *stats.Interval `json:"time_difference_ms"`
	Verdict        Verdict         `json:"verdict"`
	Tasks          []TaskResult    `json:"tasks"`
	// Uncounted was spent on warm-ups, and on runs that were cut short or have no partner yet.
	Uncounted cost.Cost  `json:"uncounted"`
	Prices    cost.Table `json:"prices"`
}

// ArmResult is some runs of one arm, added up.
type ArmResult struct {
	Outcomes map[Outcome]int `json:"outcomes"`
	Accepted *stats.Interval `json:"accepted_rate"`
	// Total includes Jev, verification, corrections and the runs that failed.
	Total     report.Use                    `json:"total"`
	ByPurpose map[report.Purpose]report.Use `json:"by_purpose"`
	// NotAccepted is the part of the total that went into runs that were not accepted.
	NotAccepted cost.Cost      `json:"not_accepted_cost"`
	Tiers       map[string]int `json:"calls_by_tier"`
	Switches    int            `json:"switches"`
	// ByJev counts the calls that ran on Jev's choice, and Fallbacks those for which it gave no usable answer.
	ByJev       int     `json:"routed_by_jev"`
	Fallbacks   int     `json:"fallbacks"`
	Corrections int     `json:"correction_cycles"`
	Takeovers   int     `json:"root_takeovers"`
	MS          float64 `json:"total_ms"`
}

// TaskResult is one task's part.
type TaskResult struct {
	Name     string    `json:"name"`
	Pairs    int       `json:"pairs"`
	Baseline ArmResult `json:"baseline"`
	Routed   ArmResult `json:"routed"`
}

// measured is a run with its records added up.
type measured struct {
	finished
	*report.Report
}

// Result prices the runs so far from their records, so that a price added later applies.
func (c *Comparison) Result(prices cost.Table) (*Compared, error) {
	r := &Compared{
		SchemaVersion: report.SchemaVersion, Evidence: report.Controlled, Cache: c.File.Cache, Seed: c.File.Seed, Prices: prices,
		BaselinePair: c.Baseline.String(), PlannedPairs: len(c.File.Tasks) * c.File.Repeats,
	}
	for _, t := range c.File.Tasks {
		r.Tasks = append(r.Tasks, TaskResult{Name: t.Name})
	}
	read := func(attempt int, period record.Period) (*report.Report, error) {
		return report.Build(c.attemptHome(attempt).Records(), report.Query{Period: period}, prices)
	}
	var costs, times []float64
	uncounted := map[int]record.Period{}
	for runs := range slices.Chunk(c.state.Finished[:len(c.state.Finished)/2*2], 2) {
		pair := map[Arm]measured{}
		for _, f := range runs {
			spent, err := read(f.Attempt, record.Period{Since: f.Began})
			if err != nil {
				return nil, err
			}
			if spent.Empty() {
				return nil, fmt.Errorf("the records of a run are gone from %s", c.attemptHome(f.Attempt).Records())
			}
			pair[f.Arm], uncounted[f.Attempt] = measured{f, spent}, record.Period{Until: f.Began}
		}
		r.add(&r.Tasks[runs[0].Task], pair[Baseline], pair[Routed])
		costs = append(costs, pair[Routed].Usage.Total.Cost.USD-pair[Baseline].Usage.Total.Cost.USD)
		times = append(times, pair[Routed].MS-pair[Baseline].MS)
	}
	for attempt := 1; attempt <= c.state.Attempts; attempt++ {
		spent, err := read(attempt, uncounted[attempt])
		if err != nil {
			return nil, err
		}
		r.Uncounted.Add(spent.Usage.Total.Cost)
	}
	r.CostDifference, r.TimeDifference = stats.MeanInterval(costs), stats.MeanInterval(times)
	r.Verdict = r.judge()
	return r, nil
}

func (r *Compared) add(task *TaskResult, baseline, routed measured) {
	r.Pairs++
	task.Pairs++
	r.Baseline.add(baseline, r.Pairs)
	r.Routed.add(routed, r.Pairs)
	task.Baseline.add(baseline, task.Pairs)
	task.Routed.add(routed, task.Pairs)
}

// add takes in the nth run.
func (a *ArmResult) add(run measured, n int) {
	if n == 1 {
		a.Outcomes, a.ByPurpose, a.Tiers = map[Outcome]int{}, map[report.Purpose]report.Use{}, map[string]int{}
	}
	a.Outcomes[run.Outcome]++
	a.Accepted = stats.RateInterval(a.Outcomes[Accepted], n)
	a.Total.Add(run.Usage.Total)
	a.MS += run.MS
	if run.Outcome != Accepted {
		a.NotAccepted.Add(run.Usage.Total.Cost)
	}
	for purpose, use := range run.Usage.ByPurpose {
		report.AddTo(a.ByPurpose, purpose, use)
	}
	for tier, use := range run.Usage.ByTier {
		a.Tiers[tier] += use.Calls
	}
	a.Switches += int(run.Metrics.Switches.Part)
	a.ByJev += run.Routing.Sources[record.SourceJev]
	a.Fallbacks += run.Routing.Sources[record.SourceFallback]
	a.Corrections += run.Outcomes.CorrectionCycles
	a.Takeovers += int(run.Metrics.Takeover.Part)
}

// unknownCalls leaves out Jev's timeouts: a question is too small to tip a verdict.
func (a *ArmResult) unknownCalls() int {
	return a.Total.Cost.Unknown() - a.ByPurpose[report.Jev].Cost.NoUsage
}

// judge takes an unknown cost as one that could be anything, so it stands in the
// way of any verdict that it could overturn.
func (r *Compared) judge() Verdict {
	routed, baseline, d := r.Routed.Outcomes[Accepted], r.Baseline.Outcomes[Accepted], r.CostDifference
	switch {
	case r.Pairs < r.PlannedPairs:
		return Unfinished
	case r.Routed.ByJev == 0:
		return NeverRouted
	case routed < baseline:
		return WorseQuality
	case routed == 0:
		return NoneAccepted
	case d != nil && d.High < 0 && r.Routed.unknownCalls() == 0:
		return Saved
	case d != nil && d.Low > 0 && r.Baseline.unknownCalls() == 0:
		return Lost
	case r.Routed.unknownCalls()+r.Baseline.unknownCalls() > 0:
		return UnknownCost
	}
	return Inconclusive
}
