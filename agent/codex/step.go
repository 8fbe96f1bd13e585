package codex

import (
	"bytes"
	"slices"
	"strconv"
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

// Step classifies a call.
func (c *Call) Step() Step {
	switch {
	case c.Kind.Loop():
		return c.History.Step()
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

// ToolResult is what the latest tools did. Each field is one of a few constants of
// ours, so nothing that the model or a tool wrote can travel in it.
type ToolResult struct {
	Tool    Tool
	Outcome Outcome
	Error   ErrorCode
	// Repeated means that the tools before these failed too.
	Repeated bool
}

// Tool is a family of tools.
type Tool string

// The families, from the least telling to the most.
const (
	ToolOther  Tool = "other"
	ToolPlan   Tool = "update_plan"
	ToolImage  Tool = "view_image"
	ToolWeb    Tool = "web_search"
	ToolAgents Tool = "sub_agents"
	ToolShell  Tool = "exec_command"
	ToolPatch  Tool = "apply_patch"
)

// Outcome is how a tool ended.
type Outcome string

// The outcomes, from the least telling to the most.
const (
	Succeeded Outcome = "success"
	Unknown   Outcome = "unknown" // the script did not print an exit code
	Running   Outcome = "still_running"
	Failed    Outcome = "failure"
)

// ErrorCode is the kind of a failure.
type ErrorCode string

// The kinds of failure.
const (
	ErrorExit     ErrorCode = "nonzero_exit"
	ErrorNotFound ErrorCode = "command_not_found"
	ErrorKilled   ErrorCode = "killed_or_timed_out"
	ErrorPatch    ErrorCode = "patch_did_not_apply"
	ErrorScript   ErrorCode = "script_error"
	ErrorAborted  ErrorCode = "aborted_by_user"
)

// merge keeps the more telling tool and outcome.
func (r *ToolResult) merge(other ToolResult) {
	tools := []Tool{ToolOther, ToolPlan, ToolImage, ToolWeb, ToolAgents, ToolShell, ToolPatch}
	if slices.Index(tools, other.Tool) > slices.Index(tools, r.Tool) {
		r.Tool = other.Tool
	}
	outcomes := []Outcome{Succeeded, Unknown, Running, Failed}
	if slices.Index(outcomes, other.Outcome) > slices.Index(outcomes, r.Outcome) {
		r.Outcome, r.Error = other.Outcome, other.Error
	}
}

// toolResult reads the outputs with which h ends.
func (h History) toolResult() ToolResult {
	result, rest := h.lastTools()
	if result.Outcome != Failed {
		return result
	}
	for i, item := range slices.Backward(rest) {
		if item.kind == itemToolOutput {
			before, _ := rest[:i+1].lastTools()
			result.Repeated = before.Outcome == Failed
		}
		if item.kind == itemToolOutput || item.kind == itemUser {
			break
		}
	}
	return result
}

func (h History) lastTools() (result ToolResult, rest History) {
	const maxParallel = 64
	for n := 0; n < maxParallel && len(h) > 0 && h[len(h)-1].kind == itemToolOutput; n++ {
		output := h[len(h)-1]
		h = h[:len(h)-1]
		one := ToolResult{Tool: h[max(0, len(h)-4*maxParallel):].toolOf(member(output.Raw, "call_id"))}
		for _, text := range texts(member(output.Raw, "output")) {
			one.merge(outcomeOf(text))
		}
		switch {
		case one.Tool == ToolPatch && one.Error == ErrorScript:
			one.Error = ErrorPatch
		case one.Outcome == "" && one.Tool == ToolShell:
			one.Outcome = Unknown
		case one.Outcome == "":
			one.Outcome = Succeeded
		}
		result.merge(one)
	}
	return result, h
}

// toolOf names the tool of a call. In code mode the model calls one tool, exec,
// with a script that calls the real ones.
func (h History) toolOf(callID []byte) Tool {
	result := ToolResult{Tool: ToolOther}
	for _, item := range slices.Backward(h) {
		if item.kind != itemToolCall || !bytes.Equal(member(item.Raw, "call_id"), callID) {
			continue
		}
		result.Tool = family(unquote(member(item.Raw, "name")))
		for script, found := member(item.Raw, "input"), true; found; {
			_, script, found = bytes.Cut(script, []byte("tools."))
			name, _, _ := bytes.Cut(script[:min(len(script), 32)], []byte("("))
			result.merge(ToolResult{Tool: family(name)})
		}
		break
	}
	return result.Tool
}

func family(name []byte) Tool {
	switch string(name) {
	case "exec_command", "write_stdin", "shell", "shell_command", "wait":
		return ToolShell
	case "apply_patch":
		return ToolPatch
	case "update_plan":
		return ToolPlan
	case "view_image":
		return ToolImage
	case "web__run", "web_search":
		return ToolWeb
	case "spawn_agent", "wait_agent", "send_message", "followup_task", "list_agents", "interrupt_agent":
		return ToolAgents
	}
	return ToolOther
}

// outcomeOf reads the head of an output's text, still quoted. Outputs have no status field.
func outcomeOf(quoted []byte) ToolResult {
	const headSize = 400
	head := bytes.TrimPrefix(quoted[:min(len(quoted), headSize)], []byte(`"`))
	starts := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case starts("Script failed"):
		return ToolResult{Outcome: Failed, Error: ErrorScript}
	case starts("apply_patch verification failed"):
		return ToolResult{Outcome: Failed, Error: ErrorPatch}
	case starts("aborted by user"):
		return ToolResult{Outcome: Failed, Error: ErrorAborted}
	case starts("Script running"):
		return ToolResult{Outcome: Running}
	}
	for _, marker := range []string{`\"exit_code\":`, "Process exited with code ", "Exit code: "} {
		if _, after, found := bytes.Cut(head, []byte(marker)); found {
			digits := after[:len(after)-len(bytes.TrimLeft(after, "-0123456789"))]
			if code, err := strconv.Atoi(string(digits)); err == nil {
				return exitResult(code)
			}
		}
	}
	if bytes.Contains(head, []byte(`\"session_id\":`)) || bytes.Contains(head, []byte("Process running with session ID")) {
		return ToolResult{Outcome: Running}
	}
	return ToolResult{}
}

func exitResult(code int) ToolResult {
	switch code {
	case 0:
		return ToolResult{Outcome: Succeeded}
	case 126, 127:
		return ToolResult{Outcome: Failed, Error: ErrorNotFound}
	case 124, 137, 143:
		return ToolResult{Outcome: Failed, Error: ErrorKilled}
	}
	return ToolResult{Outcome: Failed, Error: ErrorExit}
}
