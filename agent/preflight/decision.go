package preflight

import (
	"cmp"
	"slices"

	"jevctl/agent/codex/review"
	"jevctl/agent/store/record"
)

// An Outcome is what happens to a review.
type Outcome string

// Defer leaves the review to Guardian.
const (
	Allow Outcome = "allow"
	Deny  Outcome = "deny"
	Defer Outcome = "defer"
)

// Ground returns the reason for an allow or a deny.
func (o Outcome) Ground() Reason {
	if o == Allow {
		return LowRiskCompliant
	}
	return ClearViolation
}

// A Decision is the engine's answer to one envelope. Its JSON holds no text from the envelope.
type Decision struct {
	SchemaVersion     int    `json:"schema_version"`
	RequestID         string `json:"request_id"`
	SnapshotHash      string `json:"snapshot_hash"`
	PolicyHash        string `json:"policy_hash"`
	QuestionHash      string `json:"question_hash"`
	ActionHash        string `json:"action_hash"`
	AuthorizationHash string `json:"authorization_hash"`
	Tool              string `json:"tool"`
	// Classes are set for an escalated command whose every part has the shape of a class.
	Classes []string `json:"classes,omitempty"`

	// Eligible says that no guard or fixed rule kept the review for Guardian.
	Eligible bool `json:"eligible"`
	// Candidate is what Jev's answers support, whether or not it may be enforced.
	Candidate Outcome `json:"candidate"`
	// Decision is what the host is asked to do.
	Decision Outcome `json:"decision"`
	// Reason is the first of DeferReasons, or the ground of an allow or a deny.
	Reason Reason `json:"reason"`
	// DeferReasons lists every reason for a deferral, in the order of the stages.
	DeferReasons []Reason `json:"held,omitempty"`

	// Assessment is set on an allow or a deny, in Guardian's terms.
	Assessment *review.Verdict `json:"assessment,omitempty"`
	// Vector is set when Jev answered.
	Vector *record.Vector `json:"vector,omitempty"`
	record.JevUse
	ElapsedMS float64 `json:"elapsed_ms"`

	// Details says more about some of DeferReasons. It may name a command or path, so it is never encoded.
	Details map[Reason]string `json:"-"`
}

// DeferFor makes the decision a deferral, for one more reason. Nothing can undo that.
func (d *Decision) DeferFor(reason Reason, detail string) {
	d.Decision, d.Assessment = Defer, nil
	if d.DefersFor(reason) {
		return
	}
	d.DeferReasons = append(d.DeferReasons, reason)
	slices.SortStableFunc(d.DeferReasons, func(a, b Reason) int { return cmp.Compare(a.Stage(), b.Stage()) })
	d.Reason = d.DeferReasons[0]
	if detail != "" {
		if d.Details == nil {
			d.Details = map[Reason]string{}
		}
		d.Details[reason] = detail
	}
}

// DefersFor reports whether any of these is among the reasons.
func (d *Decision) DefersFor(reasons ...Reason) bool {
	return slices.ContainsFunc(reasons, func(r Reason) bool { return slices.Contains(d.DeferReasons, r) })
}

// passes reports whether nothing up to and including that stage defers the review.
func (d *Decision) passes(stage Stage) bool {
	return len(d.DeferReasons) == 0 || d.DeferReasons[0].Stage() > stage
}
