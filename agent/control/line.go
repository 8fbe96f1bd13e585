package control

import (
	"fmt"
	"strings"

	"jevctl/agent/figure"
	"jevctl/agent/record"
)

// Line tells the user about a task in one line: calls by pair, switches, reviews
// skipped and the verification. A nil task has no result yet.
func (s TaskSummary) Line(task *record.Task) string {
	var parts, calls []string
	for _, pair := range s.Calls {
		name := pair.Tier
		if name == "" {
			name = pair.Model
		}
		calls = append(calls, fmt.Sprintf("%s ×%d", strings.TrimSuffix(name+":"+pair.Effort, ":"), pair.Calls))
	}
	if len(calls) > 0 {
		switches := figure.Count(s.Switches) + " switches"
		if s.Switches == 1 {
			switches = "1 switch"
		}
		parts = append(parts, strings.Join(calls, ", "), switches)
	} else {
		parts = append(parts, "no calls seen")
	}
	if s.Reviews > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s skipped", s.ReviewsSkipped, figure.Of(s.Reviews, "review")))
	}
	if s.UnmetMandate != "" {
		parts = append(parts, "could not use "+s.UnmetMandate+" as you asked")
	}
	if task != nil {
		parts = append(parts, result(task))
	}
	return "jevctl: " + strings.Join(parts, " · ")
}

func result(task *record.Task) string {
	text := "verification " + string(task.Verification)
	switch {
	case task.Verification == record.VerdictUnverified:
		text = "unverified (" + Explain(task.Unverified) + ")"
	case task.Verification == record.VerdictPass && task.Checks == 0:
		text += " (no checks to run)"
	}
	var steps []string
	if task.CorrectionCycles > 0 {
		steps = append(steps, figure.Of(task.CorrectionCycles, "correction"))
	}
	if task.RootTakeover {
		steps = append(steps, "takeover by sol")
	} else if task.TakeoverCause != "" {
		steps = append(steps, "a last attempt")
	}
	if len(steps) > 0 {
		text += " after " + strings.Join(steps, " and ")
	}
	return text
}

// Explain words the reason why a task is unverified.
func Explain(reason record.Unverified) string {
	switch reason {
	case record.UnverifiedOff:
		return "verification is off"
	case record.UnverifiedAgentDown:
		return "the agent is down"
	case record.UnverifiedNoChange:
		return "no file changed"
	case record.UnverifiedNoRepository:
		return "not in a git repository"
	case record.UnverifiedNoSnapshot:
		return "the work tree could not be noted"
	case record.UnverifiedUnknownRights:
		return "the thread's permissions are not on record"
	case record.UnverifiedHiddenFiles:
		return "the thread may not read some of the project"
	case record.UnverifiedSharedTree:
		return "the work tree may hold changes by someone else"
	case record.UnverifiedTooLarge:
		return "the request or the uncommitted work is too large"
	case record.UnverifiedDiffCut:
		return "the diff is too long to judge"
	case record.UnverifiedMissingTool:
		return "a check needs a missing tool"
	case record.UnverifiedSandboxRefusal:
		return "the sandbox refused a check"
	case record.UnverifiedTimeout:
		return "verify.timeout ran out"
	case record.UnverifiedFailedBefore:
		return "a check fails, as it did before the task"
	case record.UnverifiedJudgeFailed:
		return "the judge could not run"
	case record.UnverifiedUnreadable:
		return "the judge's verdict is unreadable"
	case record.UnverifiedNoEvidence:
		return "a condition has no evidence"
	}
	return strings.ReplaceAll(string(reason), "_", " ")
}
