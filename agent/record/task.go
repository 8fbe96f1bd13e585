package record

// Task is the conclusion of one user turn.
type Task struct {
	Header
	TaskID string `json:"task_id"`
	// Verification is PASS, FAIL or UNVERIFIED.
	Verification     string   `json:"verification"`
	EvidenceRefs     []string `json:"evidence_refs,omitzero"`
	FirstPass        bool     `json:"first_pass"`
	CorrectionCycles int      `json:"correction_cycles"`
	RootTakeover     bool     `json:"root_takeover"`
	CriticalFailure  bool     `json:"critical_failure"`
}

func (*Task) kind() Kind { return KindTask }
