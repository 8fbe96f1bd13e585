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
	var cost, jev cost.Cost
	var frontier int64
	var frontierUnknown, switches, called int
	var due, routed, passed, first, critical, takeovers, unverified int
	for _, t := range tasks {
		cost.Add(t.Cost)
		jev.Add(t.JevCost)
		frontier += t.FrontierTokens
		frontierUnknown += t.frontierUnknown
		switches += t.Switches
		called += one(t.Calls > 0)
		if t.due() {
			r := t.Result
			due++
			routed += one(r.Routed)
			passed += one(r.Verification == record.VerdictPass)
			unverified += one(r.Verification != record.VerdictPass && r.Verification != record.VerdictFail)
			first += one(r.FirstPass)
			critical += one(r.CriticalFailure)
			takeovers += one(r.RootTakeover)
		}
	}
	noVerdict, noModelCost := unverified == due, cost.Priced-cost.Free == jev.Priced
	return Metrics{
		Tasks:           len(tasks),
		Completion:      quotient(passed, due, unverified).unless(noVerdict),
		FirstPass:       quotient(first, due, unverified).unless(noVerdict),
		CriticalFailure: quotient(critical, due-unverified, unverified),
		Takeover:        quotient(takeovers, routed, 0),
		CostPerTask:     quotient(cost.USD, called, 0).of(cost).unless(noModelCost),
		FrontierTokens:  quotient(frontier, called, frontierUnknown).unless(frontier == 0 && frontierUnknown > 0),
		JevShare:        quotient(jev.USD, cost.USD, 0).of(cost).unless(noModelCost || jev.Priced == 0 && jev.Unknown() > 0),
		Switches:        quotient(switches, called, 0),
	}
}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

// due reports whether the task has ended and verification was meant to judge it.
func (t *Task) due() bool {
	r := t.Result
	if r == nil {
		return false
	}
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
	o := Outcomes{Evidence: Observed, Unverified: map[record.Unverified]int{}}
	var cost, judge cost.Cost
	var waits stats.Timings
	for _, t := range tasks {
		cost.Add(t.Cost)
		judge.Add(t.VerificationCost)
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
	o.VerificationShare = quotient(judge.USD, cost.USD, 0).of(cost).unless(judge.Priced == 0 && judge.Unknown() > 0)
	o.VerificationMS = waits.Summarize()
	return o
}

// Segment is the tasks that ran under the same versions.
type Segment struct {
	Versions
	Metrics Metrics `json:"metrics"`
}

func segments(tasks []*Task) []Segment {
	var list []Segment
	members := map[Versions][]*Task{}
	for _, t := range tasks {
		if members[t.Segment] == nil {
			list = append(list, Segment{Versions: t.Segment})
		}
		members[t.Segment] = append(members[t.Segment], t)
	}
	for i := range list {
		list[i].Metrics = measure(members[list[i].Versions])
	}
	return list
}
