package record

import (
	"slices"

	"jevctl/agent/codex"
)

// Call is one model request that went upstream.
type Call struct {
	Header
	// TaskID is Codex's root turn id, shared by a user turn, its sub-agents, reviews and verification.
	TaskID    string `json:"task_id,omitzero"`
	SessionID string `json:"session_id,omitzero"`
	ThreadID  string `json:"thread_id,omitzero"`
	TurnID    string `json:"turn_id,omitzero"`
	// CallIndex counts from 1 within the task, and starts again if the agent restarts.
	CallIndex  int            `json:"call_index,omitzero"`
	ResponseID string         `json:"response_id,omitzero"`
	CallKind   codex.Kind     `json:"call_kind"`
	StepType   codex.StepType `json:"step_type,omitzero"`
	Transport  string         `json:"transport"`
	Login      codex.Login    `json:"login,omitzero"`
	Mode       Mode           `json:"mode"`

	PolicyVersion         string   `json:"policy_version,omitzero"`
	QuestionSchemaVersion string   `json:"question_schema_version,omitzero"`
	EligiblePairs         []string `json:"eligible_pairs,omitzero"`
	Answer
	// Alias is what jev.shadow_model said to the same question.
	Alias *Answer `json:"alias,omitzero"`
	// Ahead is only read: the first release recorded here the questions that it asked early for the next call.
	Ahead []JevUse `json:"ahead,omitzero"`

	// The baseline is the pair that routing is measured against. In shadow it is the asked pair.
	BaselineModel  string `json:"baseline_model,omitzero"`
	BaselineEffort string `json:"baseline_effort,omitzero"`
	// Group is set while router.control_share divides the threads, on the calls that could be routed.
	Group Group `json:"group,omitzero"`
	// The would-be pair is the one that an active router would have run. Every shadow call has it.
	WouldModel  string `json:"would_model,omitzero"`
	WouldEffort string `json:"would_effort,omitzero"`
	// Lighter means that the call ran, or in shadow would have run, on a lighter model than the baseline.
	Lighter bool `json:"lighter,omitzero"`

	AskedModel   string `json:"asked_model,omitzero"`
	AskedEffort  string `json:"asked_effort,omitzero"`
	ActualModel  string `json:"actual_model,omitzero"`
	ActualEffort string `json:"actual_effort,omitzero"`
	// Tier is the role of the actual model, if it has one.
	Tier string `json:"tier,omitzero"`
	// ServiceTier is the one that Codex asked for, since ChatGPT's backend answers "default" whatever it charges.
	ServiceTier string `json:"service_tier,omitzero"`
	// Switched means that the thread's previous call ran on another model or at another effort.
	Switched    bool   `json:"switched,omitzero"`
	RouteSource Source `json:"route_source"`
	// FallbackReason says why Jev's choice did not run. In shadow it says why it would not have, or "shadow".
	FallbackReason string `json:"fallback_reason,omitzero"`
	// FrontierReason is set while the frontier tier is on offer.
	FrontierReason string `json:"gpt6_eligibility_reason,omitzero"`
	// UnmetMandate is the tier or model that the user asked for and this call could not run on.
	UnmetMandate string `json:"unmet_mandate,omitzero"`
	// WaitMS is how long the call was held for its decision.
	WaitMS *float64 `json:"wait_ms,omitzero"`

	Usage
	// Limits is the plan's meter as upstream gave it with this reply.
	Limits codex.Limits `json:"limits,omitzero"`
	// InputTransformations counts the reasoning items that upstream dropped, by its reason, such as "model_mismatch".
	InputTransformations map[string]int `json:"input_transformations,omitzero"`
	FirstEventMS         *float64       `json:"first_event_ms,omitzero"`
	LatencyMS            *float64       `json:"model_latency_ms,omitzero"`
	Status               Status         `json:"call_status"`
	HTTPStatus           int            `json:"http_status,omitzero"`
}

func (*Call) kind() Kind { return KindCall }

// JevUses lists every request to Jev that this call caused.
func (c *Call) JevUses() []JevUse {
	uses := slices.Clone(c.Ahead)
	for _, answer := range []*Answer{&c.Answer, c.Alias} {
		if answer != nil && answer.JevAnswer == Fresh {
			uses = append(uses, answer.JevUse)
		}
	}
	return uses
}

// Answer is what Jev said to one routing question.
type Answer struct {
	JevRequestedVersion string `json:"jev_requested_version,omitzero"`
	JevResolvedVersion  string `json:"jev_resolved_version,omitzero"`
	// JevAnswer is "fresh" or "reused". Only a fresh answer has a JevUse.
	JevAnswer   string   `json:"jev_answer,omitzero"`
	JevChoice   string   `json:"jev_choice,omitzero"`
	Probability *float64 `json:"probability,omitzero"`
	Confidence  *float64 `json:"confidence,omitzero"`
	JevUse
}

// The values of Answer.JevAnswer.
const (
	Fresh  = "fresh"
	Reused = "reused"
)

// Mode is how the router took part in a call.
type Mode string

// The modes.
const (
	ModeActive Mode = "active" // the call asked for the baseline, and the router was free to change it
	ModeShadow Mode = "shadow" // the call was scored and not changed
	ModeBypass Mode = "bypass"
)

// Group is a thread's side in the comparison of routed threads with threads that run as asked.
type Group string

// The groups.
const (
	GroupRouted  Group = "routed"
	GroupControl Group = "control"
)

// Source is who chose the pair that ran.
type Source string

// The sources.
const (
	SourceJev      Source = "jev"
	SourceFallback Source = "fallback" // Jev's answer was missing or unusable, so Codex's own request ran
	SourceBypass   Source = "bypass"   // Codex's own request ran, whatever Jev might say
	SourceMandate  Source = "mandate"
	SourceTakeover Source = "takeover"
)

// Status is how a call ended.
type Status string

// The statuses.
const (
	StatusCompleted   Status = "completed"
	StatusIncomplete  Status = "incomplete"
	StatusFailed      Status = "failed"      // upstream said so, by status or by event
	StatusCancelled   Status = "cancelled"   // Codex hung up
	StatusCut         Status = "cut"         // the stream ended early
	StatusUnreachable Status = "unreachable" // no response came
)
