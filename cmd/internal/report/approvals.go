package report

import (
	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

// Approvals is what became of the reviews.
type Approvals struct {
	Evidence Evidence `json:"evidence"`
	Reviews  int      `json:"reviews"`
	// Funnel leads from all reviews to those that jevctl decided.
	Funnel     []FunnelStep `json:"funnel"`
	FastAllows int          `json:"fast_allows"`
	FastDenies int          `json:"fast_denies"`
	Agreement  Agreement    `json:"agreement_with_guardian"`
	// The times include failures. PreflightMS is over the reviews that were put to
	// Jev, and TotalMS is what Codex waited for each review, however it ended.
	PreflightMS *stats.Quantiles `json:"preflight_ms"`
	GuardianMS  *stats.Quantiles `json:"guardian_ms"`
	TotalMS     *stats.Quantiles `json:"total_ms"`
	// Untimed counts the reviews that are not in TotalMS, since Guardian's part was not seen.
	Untimed int `json:"untimed"`
	// Payoff is nil until a review has been both put to Jev and timed at Guardian.
	Payoff *Payoff `json:"payoff"`
	// SparedMS estimates the waiting that the preflight took away: Guardian's mean time for each
	// fast result, less all the time that Codex waited for the preflight. It is nil without either.
	SparedMS *float64 `json:"estimated_spared_ms"`
	// Classes counts the escalated commands. One with parts in two classes counts in both.
	Classes map[string]*Class `json:"classes"`

	guardian, wait stats.Timings
	// preflightWait is how long Codex waited for the preflight in all.
	preflightWait float64
	// The payoff's sample.
	tj, tg       stats.Timings
	needGuardian int
}

// Class is the reviews of one class of escalated command.
type Class struct {
	Reviews  int `json:"reviews"`
	Eligible int `json:"eligible"`
	// JevAllows counts in shadow too.
	JevAllows      int `json:"jev_allows"`
	FastAllows     int `json:"fast_allows"`
	GuardianDenies int `json:"guardian_denies"`
}

// FunnelStep is one stage on the way to a fast result.
type FunnelStep struct {
	Stage  string `json:"stage"`
	Passed int    `json:"passed"`
	// Held counts the reviews that ended here, by the first thing that held each back.
	Held map[preflight.Reason]int `json:"held_back"`
}

// Agreement compares Jev with Guardian where both gave a verdict. Guardian is a
// second opinion, not the truth.
type Agreement struct {
	BothAllow     int `json:"both_allow"`
	BothDeny      int `json:"both_deny"`
	OnlyJevAllows int `json:"only_jev_allows"`
	OnlyJevDenies int `json:"only_jev_denies"`
}

// Agreed returns how many of the compared reviews got the same verdict twice.
func (a Agreement) Agreed() (agreed, compared int) {
	agreed = a.BothAllow + a.BothDeny
	return agreed, agreed + a.OnlyJevAllows + a.OnlyJevDenies
}

// Payoff tests whether the preflight shortens the mean wait, which it does if
// Tj < (1-p)·Tg. It is over the eligible reviews that were put to Jev, and takes
// a review that Jev would allow in shadow as one that skips Guardian.
type Payoff struct {
	Evidence Evidence `json:"evidence"`
	Reviews  int      `json:"reviews"`
	// Tj and Tg are the mean times of the preflight and of Guardian.
	Tj float64 `json:"tj_ms"`
	Tg float64 `json:"tg_ms"`
	// P is the share that still needs Guardian.
	P     float64 `json:"p"`
	Holds bool    `json:"holds"`
}

// Spared is (1-p)·Tg: the time of Guardian's that the mean review does without.
func (p *Payoff) Spared() float64 { return (1 - p.P) * p.Tg }

const allow, deny = string(preflight.Allow), string(preflight.Deny)

func newApprovals() Approvals {
	a := Approvals{Evidence: Observed, Classes: map[string]*Class{}}
	// Each name says what is true of a review that has passed the stage.
	for _, name := range []string{
		preflight.StageScope:       "in scope",
		preflight.StageRules:       "within the rules",
		preflight.StagePrivacy:     "may be sent",
		preflight.StageJev:         "answered",
		preflight.StageAnswer:      "clear",
		preflight.StageEnforcement: "skipped Guardian",
	} {
		a.Funnel = append(a.Funnel, FunnelStep{Stage: name, Held: map[preflight.Reason]int{}})
	}
	return a
}

func (a *Approvals) add(r *record.Review) {
	reason, guardian := preflight.Reason(r.Reason), known(r.Guardian)
	a.Reviews++
	a.FastAllows += one(r.Decision == allow)
	a.FastDenies += one(r.Decision == deny)
	decided := r.Decision == allow || r.Decision == deny
	if !decided {
		a.holdBack(reason)
	}
	for _, name := range r.Classes {
		class := entry(a.Classes, name)
		class.Reviews++
		class.Eligible += one(r.Eligible)
		class.JevAllows += one(r.Candidate == allow)
		class.FastAllows += one(r.Decision == allow)
		class.GuardianDenies += one(guardian.Outcome == deny)
	}
	a.Agreement.BothAllow += one(r.Candidate == allow && guardian.Outcome == allow)
	a.Agreement.BothDeny += one(r.Candidate == deny && guardian.Outcome == deny)
	a.Agreement.OnlyJevAllows += one(r.Candidate == allow && guardian.Outcome == deny)
	a.Agreement.OnlyJevDenies += one(r.Candidate == deny && guardian.Outcome == allow)

	a.guardian.Add(guardian.ElapsedMS)
	if r.Waited {
		a.preflightWait += known(r.ElapsedMS)
	}
	switch {
	case !decided && guardian.ElapsedMS == nil:
		a.Untimed++
	case r.Waited:
		a.wait.Add(new(known(r.ElapsedMS) + known(guardian.ElapsedMS)))
	default:
		a.wait.Add(guardian.ElapsedMS)
	}
	if r.Eligible && r.ElapsedMS != nil && reason.Stage() >= preflight.StageJev {
		a.tj.Add(r.ElapsedMS)
		a.tg.Add(guardian.ElapsedMS)
		wouldSkip := !r.Waited && r.Candidate == allow
		a.needGuardian += one(!decided && !wouldSkip)
	}
}

func (a *Approvals) holdBack(reason preflight.Reason) {
	a.Funnel[min(reason.Stage(), preflight.StageEnforcement)].Held[reason]++
}

// withdraw moves a review that was counted as decided to those left to Guardian.
func (a *Approvals) withdraw(r *record.Review) {
	a.FastAllows -= one(r.Withdraws == allow)
	a.FastDenies -= one(r.Withdraws == deny)
	a.holdBack(preflight.Reason(r.Reason))
	a.needGuardian++
	for _, name := range r.Classes {
		entry(a.Classes, name).FastAllows -= one(r.Withdraws == allow)
	}
}

func (a *Approvals) finish() {
	left := a.Reviews
	for i, step := range a.Funnel {
		left -= stats.Total(step.Held)
		a.Funnel[i].Passed = left
	}
	a.PreflightMS, a.GuardianMS, a.TotalMS = a.tj.Summarize(), a.guardian.Summarize(), a.wait.Summarize()
	if tj, tg := a.PreflightMS, a.tg.Summarize(); tg != nil {
		p := float64(a.needGuardian) / float64(tj.Count)
		a.Payoff = &Payoff{Evidence: Estimated, Reviews: tj.Count, Tj: tj.Mean, Tg: tg.Mean, P: p}
		a.Payoff.Holds = tj.Mean < a.Payoff.Spared()
	}
	if decided := a.FastAllows + a.FastDenies; decided > 0 && a.GuardianMS != nil {
		a.SparedMS = new(float64(decided)*a.GuardianMS.Mean - a.preflightWait)
	}
}
