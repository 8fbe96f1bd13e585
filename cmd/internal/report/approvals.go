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
	Classes map[string]Class `json:"classes"`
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

type reviewTally struct {
	Approvals
	held           map[preflight.Reason]int
	guardian, wait stats.Timings
	// preflightWait is how long Codex waited for the preflight in all.
	preflightWait float64
	// The payoff's sample.
	tj, tg       stats.Timings
	needGuardian int
}

func (t *reviewTally) add(r *record.Review) {
	reason, decision, guardian := preflight.Reason(r.Reason), preflight.Outcome(r.Decision), known(r.Guardian)
	jevSays, guardianSays := preflight.Outcome(r.Candidate), preflight.Outcome(guardian.Outcome)
	t.Reviews++
	t.FastAllows += one(decision == preflight.Allow)
	t.FastDenies += one(decision == preflight.Deny)
	decided := decision == preflight.Allow || decision == preflight.Deny
	if !decided {
		t.held[reason]++
	}

	for _, name := range r.Classes {
		class := t.Classes[name]
		class.Reviews++
		class.Eligible += one(r.Eligible)
		class.JevAllows += one(jevSays == preflight.Allow)
		class.FastAllows += one(decision == preflight.Allow)
		class.GuardianDenies += one(guardianSays == preflight.Deny)
		t.Classes[name] = class
	}
	if r.Waited {
		t.preflightWait += known(r.ElapsedMS)
	}

	t.Agreement.add(jevSays, guardianSays)
	t.guardian.Add(guardian.ElapsedMS)
	switch {
	case !decided && guardian.ElapsedMS == nil:
		t.Untimed++
	case r.Waited:
		t.wait.Add(new(known(r.ElapsedMS) + known(guardian.ElapsedMS)))
	default:
		t.wait.Add(guardian.ElapsedMS)
	}

	if r.Eligible && r.ElapsedMS != nil && reason.Stage() >= preflight.StageJev {
		t.tj.Add(r.ElapsedMS)
		t.tg.Add(guardian.ElapsedMS)
		wouldSkip := !r.Waited && jevSays == preflight.Allow
		t.needGuardian += one(!decided && !wouldSkip)
	}
}

// withdraw moves a review that was counted as decided to those left to Guardian.
func (t *reviewTally) withdraw(r *record.Review) {
	t.FastAllows -= one(preflight.Outcome(r.Withdraws) == preflight.Allow)
	t.FastDenies -= one(preflight.Outcome(r.Withdraws) == preflight.Deny)
	t.held[preflight.Reason(r.Reason)]++
	t.needGuardian++
	for _, name := range r.Classes {
		class := t.Classes[name]
		class.FastAllows -= one(preflight.Outcome(r.Withdraws) == preflight.Allow)
		t.Classes[name] = class
	}
}

func (a *Agreement) add(jev, guardian preflight.Outcome) {
	const allow, deny = preflight.Allow, preflight.Deny
	a.BothAllow += one(jev == allow && guardian == allow)
	a.BothDeny += one(jev == deny && guardian == deny)
	a.OnlyJevAllows += one(jev == allow && guardian == deny)
	a.OnlyJevDenies += one(jev == deny && guardian == allow)
}

func (t *reviewTally) finish() Approvals {
	t.Evidence = Observed
	left := t.Reviews
	// Each name says what is true of a review that has passed the stage.
	stageNames := []string{
		preflight.StageScope:       "in scope",
		preflight.StageRules:       "within the rules",
		preflight.StagePrivacy:     "may be sent",
		preflight.StageJev:         "answered",
		preflight.StageAnswer:      "clear",
		preflight.StageEnforcement: "skipped Guardian",
	}
	for stage, name := range stageNames {
		step := FunnelStep{Stage: name, Held: map[preflight.Reason]int{}}
		for reason, n := range t.held {
			if min(reason.Stage(), preflight.StageEnforcement) == preflight.Stage(stage) {
				step.Held[reason] = n
				left -= n
			}
		}
		step.Passed = left
		t.Funnel = append(t.Funnel, step)
	}
	t.PreflightMS, t.GuardianMS, t.TotalMS = t.tj.Summarize(), t.guardian.Summarize(), t.wait.Summarize()
	if tj, tg := t.PreflightMS, t.tg.Summarize(); tg != nil {
		p := float64(t.needGuardian) / float64(tj.Count)
		t.Payoff = &Payoff{Evidence: Estimated, Reviews: tj.Count, Tj: tj.Mean, Tg: tg.Mean, P: p}
		t.Payoff.Holds = tj.Mean < t.Payoff.Spared()
	}
	if decided := t.FastAllows + t.FastDenies; decided > 0 && t.GuardianMS != nil {
		t.SparedMS = new(float64(decided)*t.GuardianMS.Mean - t.preflightWait)
	}
	return t.Approvals
}
