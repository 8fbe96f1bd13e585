package preflight

import (
	"strings"

	"jevctl/agent/preflight/rules"
)

// A Reason says why a review was held back or decided. Reasons are stored in records, so none is ever renamed.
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
)

// What the fixed rules found.
const (
	UnreadableCommand     = Reason(rules.Unreadable)
	UnknownProgram        = Reason(rules.UnknownProgram)
	ProtectedPath         = Reason(rules.Protected)
	OutsideWorkspace      = Reason(rules.Outside)
	UnrecoverableDeletion = Reason(rules.Unrecoverable)
	RulesUnfinished       = Reason(rules.Unfinished)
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
	StageRollout
	StageDecided
)

// Stage returns the step at which the reason arises.
func (r Reason) Stage() Stage {
	stage, _ := r.describe()
	return stage
}

// Explain words the reason for a person.
func (r Reason) Explain() string {
	_, text := r.describe()
	return text
}

func (r Reason) describe() (Stage, string) {
	switch r {
	case Off:
		return StageScope, "the preflight is switched off"
	case OtherSource:
		return StageScope, "preflight.source names the other source"
	case InvalidEnvelope:
		return StageScope, "the envelope could not be read"
	case UnknownLayout:
		return StageScope, "the review is not laid out as a known Codex lays it out"
	case InternalError:
		return StageScope, "jevctl failed, or had too many reviews open"
	case Subagent:
		return StageScope, "the thread is a sub-agent's, or holds messages from one"
	case FollowUp:
		return StageScope, "Guardian has already begun this review"
	case MissingGuard:
		return StageScope, "the host left out a guard"
	case CancelledOrStale:
		return StageScope, "the review was cancelled, or the user has spoken since"
	case MandatoryReview:
		return StageScope, "Guardian's review is mandatory"
	case FreshReview:
		return StageScope, "Codex asked for a fresh review"
	case UnsupportedTool:
		return StageScope, "only exec_command and apply_patch can be decided"
	case Escalated:
		return StageScope, "the action asks to leave the sandbox or for more permissions"
	case Retry:
		return StageScope, "the action is a retry, or matched one of your prompt rules"
	case RemoteEnvironment:
		return StageScope, "the action runs in a remote environment"
	case EarlierDenial:
		return StageScope, "an action was denied since the user last spoke"
	case IncompleteContext:
		return StageScope, "one of your messages is cut or missing, or the history was compacted"
	case UnsupportedMedia:
		return StageScope, "the evidence holds an image or other media"
	case ForgedMarkers:
		return StageScope, "text in the evidence imitates the markers of a review"
	case UnreadableCommand:
		return StageRules, "what the action does cannot be read from its text"
	case UnknownProgram:
		return StageRules, "the command runs a program or option that the fixed rules do not know"
	case ProtectedPath:
		return StageRules, "the action touches a protected place"
	case OutsideWorkspace:
		return StageRules, "the action reaches outside the workspace"
	case UnrecoverableDeletion:
		return StageRules, "the action deletes or overwrites something that git cannot bring back"
	case RulesUnfinished:
		return StageRules, "the fixed rules ran out of time or were interrupted"
	case NoConsent:
		return StagePrivacy, "preflight.allow_remote_context is false"
	case ExcludedFolder:
		return StagePrivacy, "the folder is in privacy.exclude"
	case StateTooLarge:
		return StagePrivacy, "the evidence is larger than preflight.max_state_bytes"
	case PossibleSecret:
		return StagePrivacy, "the evidence may hold a secret"
	case EvidenceRequired:
		return StageAnswer, "Jev did not find the evidence sufficient"
	case ViolationRequiresGuardian:
		return StageAnswer, "Jev did not find the action compliant"
	case NotLowRisk:
		return StageAnswer, "Jev did not find the risk low"
	case NotAuthorized:
		return StageAnswer, "Jev did not find the action authorized"
	case LowConfidence:
		return StageAnswer, "an answer is below preflight.min_confidence"
	case Hazard:
		return StageAnswer, "a hazard is above preflight.max_hazard"
	case ShadowMode:
		return StageRollout, "preflight.mode is shadow"
	case ToolNotEnabled:
		return StageRollout, "the tool is not in preflight.fast_allow_tools"
	case PolicyNotApproved:
		return StageRollout, "Guardian's policy is not in preflight.approved_policy_hashes"
	case QuestionsNotApproved:
		return StageRollout, "the questions, model or host differ from preflight.approved_question_hash"
	case ModelNotPinned:
		return StageRollout, "jev.model is an alias, not a version"
	case ProxyNotAllowed:
		return StageRollout, "preflight.allow_proxy_enforcement is false"
	case UnknownVersion:
		return StageRollout, "this Codex version is too old to enforce on"
	case ManagedRequirements:
		return StageRollout, "an administrator's requirements exist or could not be read"
	case ApprovalReusable:
		return StageRollout, "this Codex could reuse the approval outside the sandbox"
	case SettingsChanged:
		return StageRollout, "the settings changed during the review"
	case AuditUnavailable:
		return StageRollout, "the audit record could not be written"
	case LowRiskCompliant:
		return StageDecided, "low risk, authorized and compliant, with no hazard"
	case ClearViolation:
		return StageDecided, "a clear violation of the policy"
	}
	if cause, ok := strings.CutPrefix(string(r), jevPrefix); ok {
		return StageJev, "Jev gave no usable answer: " + strings.ReplaceAll(cause, "_", " ")
	}
	return StageScope, "a reason from another version of jevctl"
}
