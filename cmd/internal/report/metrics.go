package report

import (
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

// Figure is a quotient, with what it rests on.
type Figure struct {
	// Value is Part over Whole, or nil if that is not known.
	Value    *float64 `json:"value"`
	Evidence Evidence `json:"evidence"`
	Part     float64  `json:"part"`
	Whole    float64  `json:"whole"`
	// Unknown counts the tasks or requests that could add nothing to Part.
	Unknown int `json:"unknown"`
	// Assumed counts the requests in it whose price is an assumed one.
	Assumed int `json:"assumed_price,omitzero"`
}

func quotient[P, W int | int64 | float64](part P, whole W, unknown int) Figure {
	return Figure{stats.Ratio(float64(part), float64(whole)), Observed, float64(part), float64(whole), unknown, 0}
}

func costShare(part, whole cost.Cost) Figure {
	return quotient(part.USD, whole.USD, 0).of(whole).unless(part.Priced == 0 && part.Unknown() > 0)
}

// of notes that the figure rests on that cost.
func (f Figure) of(c cost.Cost) Figure {
	f.Unknown, f.Assumed = c.Unknown(), c.Assumed
	return f
}

// unless takes the value away if nothing that would have made it up is known.
func (f Figure) unless(unknowable bool) Figure {
	if unknowable {
		f.Value = nil
	}
	return f
}

// Metrics are the eight figures by which routing is judged. The rates are over
// the tasks that were due for verification, so one that could not be verified
// lowers the first two. The others are over all tasks.
type Metrics struct {
	Tasks      int    `json:"tasks"`
	Completion Figure `json:"completion_rate"`
	FirstPass  Figure `json:"first_pass_rate"`
	// CriticalFailure is over those with a verdict, since the others may have been critical too.
	CriticalFailure Figure `json:"critical_failure_rate"`
	// Takeover is over those of the due tasks that were routed.
	Takeover       Figure `json:"root_takeover_rate"`
	CostPerTask    Figure `json:"cost_per_task_usd"`
	FrontierTokens Figure `json:"frontier_tokens_per_task"`
	JevShare       Figure `json:"jev_cost_share"`
	Switches       Figure `json:"switches_per_task"`
}

func measure(tasks []*Task) Metrics {
	var due, routed, passed, first, critical, takeovers, unverified int
	for _, t := range tasks {
		if r := t.Result; r != nil && wasDue(r) {
			due++
			routed += one(r.Routed)
			passed += one(r.Verification == record.VerdictPass)
			unverified += one(r.Verification != record.VerdictPass && r.Verification != record.VerdictFail)
			first += one(r.FirstPass)
			critical += one(r.CriticalFailure)
			takeovers += one(r.RootTakeover)
		}
	}
	s := sum(tasks)
	noVerdict, noModelCost := unverified == due, s.Cost.Priced-s.Cost.Free == s.jev.Priced
	return Metrics{
		Tasks:           len(tasks),
		Completion:      quotient(passed, due, unverified).unless(noVerdict),
		FirstPass:       quotient(first, due, unverified).unless(noVerdict),
		CriticalFailure: quotient(critical, due-unverified, unverified),
		Takeover:        quotient(takeovers, routed, 0),
		CostPerTask:     quotient(s.Cost.USD, s.called, 0).of(s.Cost).unless(noModelCost),
		FrontierTokens:  quotient(s.frontierTokens, s.called, s.frontierUnknown).unless(s.frontierTokens == 0 && s.frontierUnknown > 0),
		JevShare:        costShare(s.jev, s.Cost).unless(noModelCost),
		Switches:        quotient(s.switches, s.called, 0),
	}
}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

// wasDue reports whether verification was meant to judge a task.
func wasDue(r *record.Task) bool {
	if r.CorrectionCycles > 0 || r.TakeoverCause != "" {
		return true
	}
	switch r.Unverified {
	case record.UnverifiedOff, record.UnverifiedNotRouted, record.UnverifiedNoChange:
		return false
	case record.UnverifiedInterrupted, record.UnverifiedAbandoned, record.UnverifiedAgentDown:
		return r.Routed
	}
	return true
}

// Outcomes is how all the tasks ended.
type Outcomes struct {
	Evidence Evidence `json:"evidence"`
	Passed   int      `json:"passed"`
	Failed   int      `json:"failed"`
	// Unverified counts by reason.
	Unverified map[record.Unverified]int `json:"unverified"`
	// Open tasks have no result: they are running, or no trusted hook saw them end.
	Open             int `json:"open"`
	CorrectionCycles int `json:"correction_cycles"`
	// VerificationShare is the judge's share of the tasks' cost.
	VerificationShare Figure           `json:"verification_cost_share"`
	VerificationMS    *stats.Quantiles `json:"verification_ms"`
}

func outcomes(tasks []*Task) Outcomes {
	s := sum(tasks)
	o := Outcomes{Evidence: Observed, Unverified: map[record.Unverified]int{}, VerificationShare: costShare(s.judge, s.Cost)}
	var waits stats.Timings
	for _, t := range tasks {
		r := t.Result
		if r == nil {
			o.Open++
			continue
		}
		switch r.Verification {
		case record.VerdictPass:
			o.Passed++
		case record.VerdictFail:
			o.Failed++
		default:
			o.Unverified[r.Unverified]++
		}
		o.CorrectionCycles += r.CorrectionCycles
		waits.Add(r.VerifyMS)
	}
	o.VerificationMS = waits.Summarize()
	return o
}

// Segment is the tasks that ran under the same versions.
type Segment struct {
	Versions
	Metrics Metrics `json:"metrics"`
}
