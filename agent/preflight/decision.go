package preflight

import "jevctl/agent/record"

// An Outcome is what happens to a review.
type Outcome string

// Defer leaves the review to Guardian.
const (
	Allow Outcome = "allow"
	Deny  Outcome = "deny"
	Defer Outcome = "defer"
)

// A Decision is the engine's answer to one envelope. It holds no text from the envelope.
type Decision struct {
	SchemaVersion int    `json:"schema_version"`
	RequestID     string `json:"request_id"`
	SnapshotHash  string `json:"snapshot_hash"`
	PolicyHash    string `json:"policy_hash"`
	QuestionHash  string `json:"question_hash"`
	Tool          string `json:"tool"`

	// Eligible says that no guard or fixed rule kept the review for Guardian.
	Eligible bool `json:"eligible"`
	// Candidate is what Jev's answers support, before the rollout controls.
	Candidate Outcome `json:"candidate"`
	// Decision is what the host is asked to do.
	Decision Outcome `json:"decision"`
	// Reason is the first of Held, or the ground of an allow or a deny.
	Reason Reason `json:"reason"`
	// Held lists every reason for a deferral, in the order of the stages.
	Held []Reason `json:"held,omitempty"`

	// Assessment is set on an allow or a deny, in Guardian's terms.
	Assessment *Assessment `json:"assessment,omitempty"`
	// Vector is set when Jev answered.
	Vector    *record.Vector `json:"vector,omitempty"`
	ElapsedMS float64        `json:"elapsed_ms"`
}

// An Assessment is a verdict as Guardian would word it.
type Assessment struct {
	Outcome           Outcome `json:"outcome"`
	RiskLevel         string  `json:"risk_level"`
	UserAuthorization string  `json:"user_authorization"`
	Rationale         string  `json:"rationale"`
}
