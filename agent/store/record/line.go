package record

import (
	"fmt"
	"strings"

	"jevctl/agent/util/humanize"
)

// Line tells the user about a task in one line: calls by pair, switches, reviews
// skipped and the verification. A nil task has no result yet.
func (s TaskSummary) Line(task *Task) string {
	var parts, calls []string
	for _, pair := range s.Calls {
		name := pair.Tier
		if name == "" {
			name = pair.Model
		}
		calls = append(calls, fmt.Sprintf("%s ×%d", strings.TrimSuffix(name+":"+pair.Effort, ":"), pair.Calls))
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
	switch reason {
	case UnverifiedOff:
		return "verification is off"
	case UnverifiedAgentDown:
		return "the agent is down"
	case UnverifiedNoChange:
		return "no file changed"
	case UnverifiedNoRepository:
		return "not in a git repository"
	case UnverifiedNoSnapshot:
		return "could not take a git snapshot or a private copy of the project"
	case UnverifiedUnknownRights:
		return "the thread's permissions are not on record"
	case UnverifiedHiddenFiles:
		return "the thread may not read some of the project"
	case UnverifiedSharedTree:
		return "the work tree may hold changes by someone else"
	case UnverifiedTooLarge:
		return "the request, the uncommitted work or the project is too large"
	case UnverifiedDiffCut:
		return "the diff is too long to judge"
	case UnverifiedMissingTool:
		return "a check needs a missing tool"
	case UnverifiedSandboxRefusal:
		return "the sandbox refused a check"
	case UnverifiedTimeout:
		return "verify.timeout ran out"
	case UnverifiedFailedBefore:
		return "a check failed before the task too, and the two runs cannot be compared"
	case UnverifiedFlaky:
		return "a check failed once, and not in the same way again"
	case UnverifiedForbidden:
		return "Codex's rules do not allow the project's check"
	case UnverifiedOtherProvider:
		return "the judge is not asked about a thread on another provider"
	case UnverifiedNotRouted:
		return "no lighter model than the baseline worked on it"
	case UnverifiedJudgeFailed:
		return "the judge could not run"
	case UnverifiedUnreadable:
		return "the judge's verdict is unreadable"
	case UnverifiedNoEvidence:
		return "a condition has no evidence"
	}
	return strings.ReplaceAll(string(reason), "_", " ")
}
