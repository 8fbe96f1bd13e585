package record

// Task is the conclusion of one user turn, with its steering messages,
// sub-agents and corrections.
type Task struct {
	Header
	TaskID    string `json:"task_id"`
	SessionID string `json:"session_id,omitzero"`
	// Revision counts the earlier records of the task. The last one stands: another hook
	// can keep a turn going after its result was recorded.
	Revision int `json:"revision,omitzero"`
	// Routed means that the router was free to choose for at least one call.
	Routed bool `json:"routed"`
	// Lighter means that a lighter model than the baseline worked on the task.
	Lighter bool   `json:"lighter,omitzero"`
	Ending  Ending `json:"ending"`

	// Verification is the result of the last verification.
	Verification Verdict `json:"verification"`
	// Unverified says why, when the result is neither PASS nor FAIL.
	Unverified Unverified `json:"unverified_reason,omitzero"`
	// EvidenceRefs are "kind:hash" references to what the last verification saw.
	EvidenceRefs []string `json:"evidence_refs,omitzero"`
	// Checks is the number of checks that the last verification ran.
	Checks    int  `json:"checks,omitzero"`
	Sensitive bool `json:"sensitive,omitzero"`
	// OldFailures counts the tests that failed with and without the task's changes, and so say nothing of them.
	OldFailures int `json:"old_failures,omitzero"`

	// FirstPass means PASS with nothing sent back.
	FirstPass bool `json:"first_pass"`
	// CorrectionCycles leaves out the last attempt, which follows a TakeoverCause.
	CorrectionCycles int `json:"correction_cycles"`
	// RootTakeover means that the task was routed and its last attempt was not.
	RootTakeover  bool  `json:"root_takeover"`
	TakeoverCause Cause `json:"takeover_cause,omitzero"`
	// CriticalFailure is a final FAIL whose change is sensitive or broke a check that had passed.
	CriticalFailure bool `json:"critical_failure"`
	FrontierOpened  bool `json:"frontier_opened,omitzero"`
	// VerifyMS is how long the user waited for all of the task's verifications.
	VerifyMS *float64 `json:"verify_ms,omitzero"`
}

// ChangedNothing reports a task with nothing to verify. One that undid its work after a failure is not such a task.
func (t *Task) ChangedNothing() bool {
	return t.Unverified == UnverifiedNoChange && t.CorrectionCycles == 0 && t.TakeoverCause == ""
}

func (*Task) kind() Kind { return KindTask }

// Ending is how a task came to its end.
type Ending string

// The endings.
const (
	EndingStop        Ending = "stop"
	EndingInterrupted Ending = "interrupted"
	EndingAbandoned   Ending = "abandoned" // no Stop came, as after a model error or a crash
)

// Verdict is the result of a verification.
type Verdict string

// The verdicts.
const (
	VerdictPass       Verdict = "PASS"
	VerdictFail       Verdict = "FAIL"
	VerdictUnverified Verdict = "UNVERIFIED"
)

// Unverified is why a task has neither passed nor failed.
type Unverified string

// The reasons.
const (
	UnverifiedOff            Unverified = "verify_off"
	UnverifiedNotRouted      Unverified = "not_routed"
	UnverifiedAgentDown      Unverified = "agent_down"
	UnverifiedInterrupted    Unverified = "interrupted"
	UnverifiedAbandoned      Unverified = "abandoned"
	UnverifiedNoChange       Unverified = "no_change"
	UnverifiedNoRepository   Unverified = "no_repository"
	UnverifiedNoSnapshot     Unverified = "no_snapshot"
	UnverifiedUnknownRights  Unverified = "unknown_rights"
	UnverifiedHiddenFiles    Unverified = "hidden_files"
	UnverifiedSharedTree     Unverified = "shared_work_tree"
	UnverifiedTooLarge       Unverified = "too_large"
	UnverifiedDiffCut        Unverified = "diff_cut"
	UnverifiedMissingTool    Unverified = "missing_tool"
	UnverifiedSandboxRefusal Unverified = "sandbox_refusal"
	UnverifiedTimeout        Unverified = "timeout"
	UnverifiedFailedBefore   Unverified = "check_failed_before"
	UnverifiedFlaky          Unverified = "flaky_check"
	UnverifiedForbidden      Unverified = "check_forbidden"
	UnverifiedOtherProvider  Unverified = "other_provider"
	UnverifiedJudgeFailed    Unverified = "judge_failed"
	UnverifiedUnreadable     Unverified = "unreadable_verdict"
	UnverifiedNoEvidence     Unverified = "missing_evidence"
)

// Cause is why corrections ended and a last attempt began.
type Cause string

// The causes.
const (
	CauseMaxCycles       Cause = "max_cycles"
	CauseSameDefect      Cause = "same_defect"
	CauseScopeRunaway    Cause = "scope_runaway"
	CausePermission      Cause = "permission"
	CauseUnclearContext  Cause = "unclear_context"
	CauseUnknownExecutor Cause = "unknown_executor"
	CauseFrontierAvoided Cause = "frontier_avoided"
)
