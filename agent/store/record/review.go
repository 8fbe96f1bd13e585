package record

// Review is the audit of one approval review, however many requests Guardian made for it.
type Review struct {
	Header
	TaskID string `json:"task_id,omitzero"`
	// ThreadID is the thread whose action was reviewed.
	ThreadID string `json:"thread_id,omitzero"`
	// ReviewID is Codex's review id from the native module, and GuardianTurnID from the proxy.
	ReviewID string `json:"review_id"`
	// GuardianThreadID and GuardianTurnID find the review in Codex's rollouts and among the call records.
	GuardianThreadID string `json:"guardian_thread_id,omitzero"`
	GuardianTurnID   string `json:"guardian_turn_id,omitzero"`
	Source           string `json:"source,omitzero"`
	Mode             string `json:"mode,omitzero"`
	CodexVersion     string `json:"codex_version,omitzero"`
	// Tool is exec_command, apply_patch or other.
	Tool string `json:"tool,omitzero"`
	// Classes are those of an escalated command's parts, sorted. They are set whenever every
	// part has the shape of a class, even if something else then deferred the review.
	Classes []string `json:"classes,omitempty"`

	PolicyHash        string `json:"policy_hash,omitzero"`
	QuestionHash      string `json:"question_hash,omitzero"`
	ActionHash        string `json:"action_hash,omitzero"`
	SnapshotHash      string `json:"snapshot_hash,omitzero"`
	AuthorizationHash string `json:"authorization_hash,omitzero"`

	// Eligible means that no guard or fixed rule kept the review for Guardian.
	Eligible bool `json:"eligible"`
	// Candidate is what Jev's answers supported, whether or not it could be enforced.
	Candidate string `json:"candidate,omitzero"`
	// Decision is allow, deny or defer. It is what jevctl proposed, not proof that the action ran.
	Decision string `json:"decision"`
	// Withdraws is set on a review's second record, to the decision of its first:
	// a fast result that was overtaken while it was being synced, and never given.
	Withdraws string `json:"withdraws,omitzero"`
	// Reason is the first of DeferReasons, or the ground of an allow or a deny.
	Reason string `json:"reason,omitzero"`
	// DeferReasons is every reason for a deferral.
	DeferReasons []string `json:"held,omitempty"`
	Vector       *Vector  `json:"vector,omitzero"`
	JevUse
	// ElapsedMS is the preflight's time, with Jev's and without the audit's.
	ElapsedMS *float64 `json:"elapsed_ms,omitzero"`
	// Waited means that Codex waited for the preflight, which it never does in shadow.
	Waited bool `json:"waited,omitzero"`

	// Guardian is nil when no request of Guardian's went through the proxy.
	Guardian *Guardian `json:"guardian,omitzero"`
}

func (*Review) kind() Kind { return KindReview }

// Counts returns what the record adds to a count of reviews, and to one of those that skipped Guardian.
func (r *Review) Counts() (reviews, skipped int) {
	switch {
	case r.Withdraws != "":
		return 0, -1
	case r.Decision == "defer":
		return 1, 0
	}
	return 1, 1
}

// Guardian is Guardian's part in one review. Its tokens also stand on the call records: count them once.
type Guardian struct {
	// Outcome is allow or deny, and empty if no verdict was seen.
	Outcome           string `json:"outcome,omitzero"`
	RiskLevel         string `json:"risk_level,omitzero"`
	UserAuthorization string `json:"user_authorization,omitzero"`
	Model             string `json:"model,omitzero"`
	Requests          int    `json:"requests"`
	// ElapsedMS runs from the start of its first request to the end of its last.
	ElapsedMS *float64 `json:"elapsed_ms,omitzero"`
	// Usage is the sum over its requests. A figure that any of them lacked is absent.
	Usage
}

// Vector is Jev's validated answer to the preflight's questions, by question id.
type Vector struct {
	Model   string             `json:"model"`
	Choices map[string]Choice  `json:"choices"`
	Hazards map[string]float64 `json:"hazards"`
}

// Choice is the answer to one Choice question.
type Choice struct {
	Label         string             `json:"choice"`
	Confidence    float64            `json:"confidence"`
	Probabilities map[string]float64 `json:"probabilities"`
}

// Probability is that of the chosen label.
func (c Choice) Probability() float64 { return c.Probabilities[c.Label] }
