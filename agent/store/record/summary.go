package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/util/humanize"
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

// Line tells the user about a task in one line: calls by pair, switches, reviews
// skipped and the verification. A nil task has no result yet.
func (s TaskSummary) Line(task *Task) string {
	var parts, calls []string
	for _, pair := range s.Calls {
		name := strings.TrimSuffix(cmp.Or(pair.Tier, pair.Model)+":"+pair.Effort, ":")
		calls = append(calls, fmt.Sprintf("%s ×%d", name, pair.Calls))
	}
	if len(calls) > 0 {
		switches := humanize.Count(s.Switches) + " switches"
		if s.Switches == 1 {
			switches = "1 switch"
		}
		parts = append(parts, strings.Join(calls, ", "), switches)
	} else {
		parts = append(parts, "no calls seen")
	}
	if s.Reviews > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s skipped", s.ReviewsSkipped, humanize.Plural(s.Reviews, "review")))
	}
	if s.UnmetMandate != "" {
		parts = append(parts, "could not use "+s.UnmetMandate+" as you asked")
	}
	// A task that changed nothing, or needed no second look, has no result worth a mention.
	if task != nil && !task.ChangedNothing() && task.Unverified != UnverifiedNotRouted {
		parts = append(parts, task.result())
	}
	return "jevctl: " + strings.Join(parts, " · ")
}

func (t *Task) result() string {
	text := "verification " + string(t.Verification)
	switch {
	case t.Verification == VerdictUnverified:
		text = "unverified (" + t.Unverified.Explain() + ")"
	case t.Verification == VerdictPass && t.Checks == 0:
		text += " (no checks to run)"
	case t.Verification == VerdictPass && t.OldFailures > 0:
		text += " (not covered: " + humanize.Plural(t.OldFailures, "test") + " that already failed in the sandbox)"
	}
	var steps []string
	if t.CorrectionCycles > 0 {
		steps = append(steps, humanize.Plural(t.CorrectionCycles, "correction"))
	}
	if t.RootTakeover {
		steps = append(steps, "a takeover")
	} else if t.TakeoverCause != "" {
		steps = append(steps, "a last attempt")
	}
	if len(steps) > 0 {
		text += " after " + strings.Join(steps, " and ")
	}
	return text
}

// Explain words the reason why a task is unverified.
func (reason Unverified) Explain() string {
	explanations := map[Unverified]string{
		UnverifiedOff:            "verification is off",
		UnverifiedAgentDown:      "the agent is down",
		UnverifiedNoChange:       "no file changed",
		UnverifiedNoRepository:   "not in a git repository",
		UnverifiedNoSnapshot:     "could not take a git snapshot or a private copy of the project",
		UnverifiedUnknownRights:  "the thread's permissions are not on record",
		UnverifiedHiddenFiles:    "the thread may not read some of the project",
		UnverifiedSharedTree:     "the work tree may hold changes by someone else",
		UnverifiedTooLarge:       "the request, the uncommitted work or the project is too large",
		UnverifiedDiffCut:        "the diff is too long to judge",
		UnverifiedMissingTool:    "a check needs a missing tool",
		UnverifiedSandboxRefusal: "the sandbox refused a check",
		UnverifiedTimeout:        "verify.timeout ran out",
		UnverifiedFailedBefore:   "a check's runs before and after the task cannot be compared",
		UnverifiedFlaky:          "a check failed once, and not in the same way again",
		UnverifiedForbidden:      "Codex's rules do not allow the project's check",
		UnverifiedOtherProvider:  "the judge is not asked about a thread on another provider",
		UnverifiedNotRouted:      "no lighter model than the baseline worked on it",
		UnverifiedJudgeFailed:    "the judge could not run",
		UnverifiedUnreadable:     "the judge's verdict is unreadable",
		UnverifiedNoEvidence:     "a condition has no evidence",
	}
	return cmp.Or(explanations[reason], strings.ReplaceAll(string(reason), "_", " "))
}
