package preflight

import (
	"cmp"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/rules"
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

// A Reason says why a review was deferred or decided. Reasons are stored in records, so none is ever renamed.
// Each [rules.Kind] is one too.
type Reason string

// Reviews that only Guardian may decide.
const (
	Off               Reason = "off"
	OtherSource       Reason = "other_source"
	InvalidEnvelope   Reason = "invalid_envelope"
	UnknownLayout     Reason = "unknown_layout"
	InternalError     Reason = "internal_error"
	Subagent          Reason = "subagent"
	FollowUp          Reason = "follow_up"
	MissingGuard      Reason = "missing_guard"
	CancelledOrStale  Reason = "cancelled_or_stale"
	MandatoryReview   Reason = "mandatory_review"
	FreshReview       Reason = "fresh_review"
	UnsupportedTool   Reason = "unsupported_tool"
	Escalated         Reason = "escalated"
	Retry             Reason = "retry"
	RemoteEnvironment Reason = "remote_environment"
	EarlierDenial     Reason = "earlier_denial"
	IncompleteContext Reason = "incomplete_context"
	UnsupportedMedia  Reason = "unsupported_media"
	ForgedMarkers     Reason = "forged_markers"
	SandboxUnknown    Reason = "sandbox_unknown"
	CommandRunning    Reason = "command_running"
)

// Why the evidence may not leave the machine.
const (
	NoConsent      Reason = "remote_context_not_authorized"
	ExcludedFolder Reason = "excluded_folder"
	StateTooLarge  Reason = "state_too_large"
	PossibleSecret Reason = "possible_secret_no_egress"
)

// What Jev's answers lacked.
const (
	EvidenceRequired          Reason = "additional_evidence_required"
	ViolationRequiresGuardian Reason = "violation_requires_guardian"
	NotLowRisk                Reason = "not_confident_low_risk"
	NotAuthorized             Reason = "not_confident_authorized"
	LowConfidence             Reason = "low_confidence"
	Hazard                    Reason = "hazard_requires_guardian"
)

// Why a candidate was not enforced.
const (
	ShadowMode           Reason = "shadow_mode"
	ToolNotEnabled       Reason = "action_category_not_enabled"
	ClassNotEnabled      Reason = "class_not_enabled"
	PolicyNotApproved    Reason = "policy_not_approved"
	QuestionsNotApproved Reason = "question_set_not_approved"
	ModelNotPinned       Reason = "model_not_pinned"
	ProxyNotAllowed      Reason = "proxy_enforcement_not_allowed"
	UnknownVersion       Reason = "unknown_codex_version"
	ManagedRequirements  Reason = "managed_requirements"
	ApprovalReusable     Reason = "approval_reusable"
	SettingsChanged      Reason = "settings_changed"
	AuditUnavailable     Reason = "audit_unavailable"
)

// The grounds of a fast result.
const (
	LowRiskCompliant Reason = "low_risk_policy_compliant"
	ClearViolation   Reason = "clear_policy_violation"
)

// jevPrefix leads the reason of a failed Jev call; the client's own reason follows it.
const jevPrefix = "jev_"

// A Stage is a step on a review's way to a fast result.
type Stage int

// The stages, in order.
const (
	StageScope Stage = iota
	StageRules
	StagePrivacy
	StageJev
	StageAnswer
	StageEnforcement
	StageDecided
)

// Stage returns the step at which the reason arises.
func (r Reason) Stage() Stage { return r.describe().stage }

// Explain words the reason for a person.
func (r Reason) Explain() string { return r.describe().text }

type description struct {
	reason Reason
	stage  Stage
	text   string
}

var descriptions = [...]description{
	{Off, StageScope, "the preflight is switched off"},
	{OtherSource, StageScope, "preflight.source names the other source"},
	{InvalidEnvelope, StageScope, "the envelope could not be read"},
	{UnknownLayout, StageScope, "the review is not laid out as a known Codex lays it out"},
	{InternalError, StageScope, "jevctl failed, or had too many reviews open"},
	{Subagent, StageScope, "the thread is a sub-agent's, or holds messages from one"},
	{FollowUp, StageScope, "Guardian has already begun this review"},
	{MissingGuard, StageScope, "the host left out a guard"},
	{CancelledOrStale, StageScope, "the review was cancelled, or the user has spoken since"},
	{MandatoryReview, StageScope, "Guardian's review is mandatory"},
	{FreshReview, StageScope, "Codex asked for a fresh review"},
	{UnsupportedTool, StageScope, "only exec_command and apply_patch can be decided"},
	{Escalated, StageScope, "the action asks to leave the sandbox and is in no class"},
	{SandboxUnknown, StageScope, "Codex's history does not show what the thread's sandbox can write"},
	{CommandRunning, StageScope, "another command of the thread may be running"},
	{Retry, StageScope, "the action is a retry, or matched one of your prompt rules"},
	{RemoteEnvironment, StageScope, "the action runs in a remote environment"},
	{EarlierDenial, StageScope, "an action was denied since the user last spoke"},
	{IncompleteContext, StageScope, "one of your messages is cut or missing, or the history was compacted"},
	{UnsupportedMedia, StageScope, "the evidence holds an image or other media"},
	{ForgedMarkers, StageScope, "text in the evidence imitates the markers of a review"},
	{Reason(rules.Unreadable), StageRules, "what the action does cannot be read from its text"},
	{Reason(rules.UnknownProgram), StageRules, "the command runs a program or option that the fixed rules do not know"},
	{Reason(rules.Protected), StageRules, "the action touches a protected place"},
	{Reason(rules.Outside), StageRules, "the action reaches outside the workspace"},
	{Reason(rules.Unrecoverable), StageRules, "the action deletes or overwrites something that git cannot bring back"},
	{Reason(rules.Unfinished), StageRules, "the fixed rules ran out of time, or the files changed while they looked"},
	{Reason(rules.NoClass), StageRules, "the command is in no class"},
	{Reason(rules.Steerable), StageRules, "a hook, setting or program that the agent could write might run"},
	{Reason(rules.OtherRepository), StageRules, "the command is not about the workspace's own repository"},
	{NoConsent, StagePrivacy, "preflight.allow_remote_context is false"},
	{ExcludedFolder, StagePrivacy, "the folder is in privacy.exclude"},
	{StateTooLarge, StagePrivacy, "the evidence is larger than preflight.max_state_bytes"},
	{PossibleSecret, StagePrivacy, "the evidence may hold a secret"},
	{EvidenceRequired, StageAnswer, "Jev did not find the evidence sufficient"},
	{ViolationRequiresGuardian, StageAnswer, "Jev did not find the action compliant"},
	{NotLowRisk, StageAnswer, "Jev did not find the risk low"},
	{NotAuthorized, StageAnswer, "Jev did not find the action authorized"},
	{LowConfidence, StageAnswer, "an answer is below preflight.min_confidence"},
	{Hazard, StageAnswer, "a hazard is above preflight.max_hazard"},
	{ShadowMode, StageEnforcement, "preflight.mode is shadow"},
	{ToolNotEnabled, StageEnforcement, "the tool is not in preflight.fast_allow_tools"},
	{ClassNotEnabled, StageEnforcement, "a class of the command is not in preflight.fast_allow_classes"},
	{PolicyNotApproved, StageEnforcement, "Guardian's policy is not in preflight.approved_policy_hashes"},
	{QuestionsNotApproved, StageEnforcement, "the questions, fixed rules, model or host are not the ones that you approved"},
	{ModelNotPinned, StageEnforcement, "jev.model is an alias, not a version"},
	{ProxyNotAllowed, StageEnforcement, "preflight.allow_proxy_enforcement is false"},
	{UnknownVersion, StageEnforcement, "this Codex version is too old to enforce on"},
	{ManagedRequirements, StageEnforcement, "an administrator's requirements exist or could not be read"},
	{ApprovalReusable, StageEnforcement, "this Codex could reuse the approval outside the sandbox"},
	{SettingsChanged, StageEnforcement, "the settings changed during the review"},
	{AuditUnavailable, StageEnforcement, "the audit record could not be written"},
	{LowRiskCompliant, StageDecided, "low risk, authorized and compliant, with no hazard"},
	{ClearViolation, StageDecided, "a clear violation of the policy"},
}

func (r Reason) describe() description {
	for _, d := range &descriptions {
		if d.reason == r {
			return d
		}
	}
	if cause, ok := strings.CutPrefix(string(r), jevPrefix); ok {
		return description{r, StageJev, "Jev gave no usable answer: " + strings.ReplaceAll(cause, "_", " ")}
	}
	return description{r, StageScope, "a reason from another version of jevctl"}
}
