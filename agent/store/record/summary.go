package record

import (
	"slices"

	"jevctl/agent/codex"
)

// TaskSummary is what the records of one task add up to. The agent keeps one for
// each running task, and a report rebuilds it from the log with the same methods.
type TaskSummary struct {
	// Routed means that the router was free to choose for at least one call.
	Routed bool `json:"routed"`
	// Lighter means that a lighter model than the baseline worked on the task.
	Lighter bool `json:"lighter,omitzero"`
	// Calls counts the completed calls of the main loop and its agents, in order of first use.
	Calls    []PairCount `json:"calls"`
	Switches int         `json:"switches"`
	// LastTier is the tier of the main loop's latest completed call.
	LastTier       string `json:"last_tier,omitzero"`
	Reviews        int    `json:"reviews"`
	ReviewsSkipped int    `json:"reviews_skipped"`
	// UnmetMandate is a tier or model that the user asked for and did not get.
	UnmetMandate string `json:"unmet_mandate,omitzero"`
	// Limits is the plan's meter at the task's latest call that had one.
	Limits codex.Limits `json:"limits,omitzero"`
}

// PairCount is the number of calls that ran on one model at one effort.
type PairCount struct {
	Model  string `json:"model"`
	Effort string `json:"effort"`
	Tier   string `json:"tier,omitzero"`
	Calls  int    `json:"calls"`
}

// AddCall counts one call record.
func (s *TaskSummary) AddCall(c *Call) {
	s.Routed = s.Routed || c.Mode == ModeActive
	// A call that was cut off may still have run a tool, so only a refused one does not count.
	s.Lighter = s.Lighter || c.Mode == ModeActive && c.Lighter && c.Status != StatusFailed && c.Status != StatusUnreachable
	if c.UnmetMandate != "" {
		s.UnmetMandate = c.UnmetMandate
	}
	if !c.Limits.IsZero() {
		s.Limits = c.Limits
	}
	if c.Switched { // even if the call was interrupted: the thread has moved, and lost its cache
		s.Switches++
	}
	if c.Status != StatusCompleted || !c.CallKind.Loop() {
		return
	}
	if c.CallKind == codex.KindMain {
		s.LastTier = c.Tier
	}
	i := slices.IndexFunc(s.Calls, func(p PairCount) bool { return p.Model == c.ActualModel && p.Effort == c.ActualEffort })
	if i < 0 {
		i = len(s.Calls)
		s.Calls = append(s.Calls, PairCount{Model: c.ActualModel, Effort: c.ActualEffort, Tier: c.Tier})
	}
	s.Calls[i].Calls++
}

// AddReview counts one review record.
func (s *TaskSummary) AddReview(r *Review) {
	reviews, skipped := r.Counts()
	s.Reviews += reviews
	s.ReviewsSkipped += skipped
}
