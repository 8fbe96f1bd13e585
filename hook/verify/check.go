package verify

import (
	"slices"

	"jevctl/agent/store/record"
	"jevctl/hook/verify/testlog"
)

// Status is what a check says of a task.
type Status string

// The statuses. All but the first three leave it unknown whether the task broke anything.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"         // the task broke it, or one of its tests
	FailedBefore Status = "failed_before"  // each test that fails also fails without the task's changes
	Incomparable Status = "not_comparable" // its runs with and without them cannot show that nothing new broke
	Flaky        Status = "flaky"          // a second run did not fail in the same way
	Forbidden    Status = "forbidden"
	MissingTool  Status = "missing_tool"
	Refused      Status = "sandbox_refusal"
	TimedOut     Status = "timeout"
)

// A Check is a shell command, and what came of running it.
type Check struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	// Dir is relative to the root of the work tree.
	Dir    string `json:"dir"`
	Status Status `json:"status"`
	// NewFailures are the tests that the task broke, and OldFailures those that fail without it too.
	NewFailures []string `json:"new_failures,omitzero"`
	OldFailures []string `json:"old_failures,omitzero"`
	// Output is the start and the end of what it printed, and OutputBefore the same without the task's changes.
	Output       string `json:"output"`
	OutputBefore string `json:"output_before,omitzero"`

	env []string
	// spellings are the ways in which a rule might name a detected check. A configured one has none.
	spellings []string
	log       testlog.Log
}

func (c Check) String() string {
	if c.Dir == "." {
		return c.Command
	}
	return c.Command + " (in " + c.Dir + ")"
}

func (c Check) same(other Check) bool { return c.Command == other.Command && c.Dir == other.Dir }

func (c Check) detected() bool { return c.spellings != nil }

func anyIs(checks []Check, statuses ...Status) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return slices.Contains(statuses, c.Status) })
}

// undecided says why some check could not tell whether the task broke anything, if one could not.
func undecided(checks []Check) record.Unverified {
	reasons := map[Status]record.Unverified{
		Incomparable: record.UnverifiedFailedBefore, Flaky: record.UnverifiedFlaky, Forbidden: record.UnverifiedForbidden,
		MissingTool: record.UnverifiedMissingTool, Refused: record.UnverifiedSandboxRefusal, TimedOut: record.UnverifiedTimeout,
	}
	for _, check := range checks {
		if reason, ok := reasons[check.Status]; ok {
			return reason
		}
	}
	return ""
}
