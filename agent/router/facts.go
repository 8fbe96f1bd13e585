package router

import (
	"context"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

// Facts is what is known about one call before it is sent.
type Facts struct {
	Time time.Time
	// SessionID is the id of the user's thread, also in the calls of its spawned agents.
	SessionID, TaskID, TurnID string
	// Fingerprint, unless zero, is equal for a call and Codex's retries of it.
	Fingerprint uint64
	Kind        codex.Kind
	// Asked is the pair that the user picked in Codex.
	Asked codex.Pair
	Step  codex.Step
	// Needs.Tokens only has to size what the thread has gained since its last reported usage.
	Needs codex.Needs

	Details
	// ReadDetails, if set, replaces Details. A call that only goes on with a decided turn does not need it.
	ReadDetails func(context.Context) Details
}

// Details are the facts that take time to gather.
type Details struct {
	// Prompts is what the user typed in this turn. A spawned agent has none.
	Prompts  []string
	PlanMode bool
	// HasReplies means that the thread has earlier work, which its session may not have seen.
	HasReplies bool
	// Folders are the thread's working folders. They matter only under privacy.exclude.
	Folders []string
	// Catalogue is nil when Codex's models, or its administrator's requirements, are unknown.
	Catalogue codex.Catalogue
	// ReviewRequired lists the models on which an administrator requires Guardian.
	ReviewRequired []string
}

// Outcome is how one attempt at a call ended.
type Outcome struct {
	Time   time.Time
	TaskID string
	Kind   codex.Kind
	// Ran is the pair that upstream was sent. Rewritten means that Codex had asked for another.
	Ran       codex.Pair
	Rewritten bool
	Status    record.Status
	// Began means that output reached Codex.
	Began bool
	// Refusal is set if upstream refused a rewritten call because of the rewriting.
	Refusal codex.Refusal
	// Stopped means that upstream refused for reasons of its own, which no other model may get around.
	Stopped bool
	Usage   record.Usage
	// Unrouted is what the call really used on the baseline, if Usage is only an estimate, as in a
	// replay. The balance is never credited with more than that cost.
	Unrouted record.Usage
}

func (o *Outcome) accepted() bool { return o.Status == record.StatusCompleted || o.Began }

// mayBeBilled includes a call that was given up before its first output.
func (o *Outcome) mayBeBilled() bool {
	return o.Began || o.Usage.Input != nil || o.Status != record.StatusFailed && o.Status != record.StatusUnreachable
}
