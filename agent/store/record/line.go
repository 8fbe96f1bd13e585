package record

import (
	"cmp"
	"fmt"
	"strings"

	"jevctl/agent/util/humanize"
)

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
