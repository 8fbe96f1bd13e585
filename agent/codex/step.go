package codex

import (
	"bytes"
	"slices"
)

// StepType is what a call follows. Records hold it, so no value is ever renamed.
type StepType string

// The types of step.
const (
	StepUserTurn       StepType = "user_turn"
	StepTool           StepType = "tool_step"
	StepCorrection     StepType = "correction" // a Stop hook sent the task back
	StepVerification   StepType = "verification"
	StepInfrastructure StepType = "infrastructure"
	StepOther          StepType = "other"
)

// Step is the last thing that happened in a thread. It holds no text of the thread's.
type Step struct {
	Type StepType
	// Result sums up the tool outputs of a StepTool.
	Result ToolResult
}

// Step classifies a call with that history.
func (c *Call) Step(history History) Step {
	switch {
	case c.Kind.Loop():
		return history.Step()
	case c.Kind == KindVerification:
		return Step{Type: StepVerification}
	}
	return Step{Type: StepInfrastructure}
}

// Step looks back past the notes that Codex appends, since the last item alone does not tell.
func (h History) Step() Step {
	for i, item := range slices.Backward(h) {
		switch item.kind {
		case itemToolOutput:
			return Step{Type: StepTool, Result: h[:i+1].toolResult()}
		case itemUser:
			m := item.message()
			if slices.Contains(m.kinds, typedText) {
				return Step{Type: StepUserTurn}
			}
			if parts := texts(m.content); len(parts) > 0 && bytes.HasPrefix(unquote(parts[0]), []byte("<hook_prompt ")) {
				return Step{Type: StepCorrection}
			}
		case itemAssistant, itemToolCall, itemCompaction:
			return Step{Type: StepOther}
		}
	}
	return Step{Type: StepOther}
}
