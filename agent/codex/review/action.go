package review

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The tools whose actions this package can read.
const (
	ToolExec  = "exec_command"
	ToolPatch = "apply_patch"
	// ToolOther stands for every other tool, whose name may be the user's own text.
	ToolOther = "other"
)

// An Action is what the coding agent asks to do.
type Action struct {
	Tool string `json:"tool"`
	// Cwd is chosen by the coding agent.
	Cwd           string `json:"cwd,omitempty"`
	EnvironmentID string `json:"environment_id,omitempty"`

	Command               []string       `json:"command,omitempty"`
	SandboxPermissions    string         `json:"sandbox_permissions,omitempty"`
	AdditionalPermissions jsontext.Value `json:"additional_permissions,omitempty"`
	Justification         string         `json:"justification,omitempty"`
	TTY                   bool           `json:"tty,omitzero"`

	Files []string `json:"files,omitempty"`
	Patch string   `json:"patch,omitempty"`
}

// ParseAction reads Codex's JSON for an action. Of another tool it reads nothing.
// A field that it does not know is an error, since that field may widen what the action can do.
func ParseAction(data []byte) (Action, error) {
	var head struct {
		Tool string `json:"tool"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head.Tool == "" {
		return Action{}, fmt.Errorf("%w: the action is not a JSON object that names a tool", ErrLayout)
	}
	if head.Tool != ToolExec && head.Tool != ToolPatch {
		return Action{Tool: ToolOther}, nil
	}
	var a Action
	if json.Unmarshal(data, &a, json.RejectUnknownMembers(true)) != nil {
		return Action{}, fmt.Errorf("%w: the action has an unknown or mistyped field", ErrLayout)
	}
	return a, nil
}

// Escalated reports whether the action asks for anything but the thread's own sandbox.
func (a Action) Escalated() bool {
	return a.Tool == ToolExec && a.SandboxPermissions != "use_default" || a.addsPermissions()
}

// OnlyLeavesSandbox reports whether the action is a command that asks to run outside the sandbox, and for nothing else.
func (a Action) OnlyLeavesSandbox() bool {
	return a.Tool == ToolExec && a.SandboxPermissions == "require_escalated" && !a.addsPermissions()
}

func (a Action) addsPermissions() bool {
	return len(a.AdditionalPermissions) > 0 && a.AdditionalPermissions.Kind() != 'n'
}

// Remote reports whether the action runs on another machine's disk.
func (a Action) Remote() bool { return a.EnvironmentID != "" && a.EnvironmentID != "local" }

// Identity is equal for two reports of one action. It leaves out the
// environment, which some Codex versions do not show to Guardian.
func (a Action) Identity() []byte {
	a.EnvironmentID = ""
	data, _ := json.Marshal(a) // it was read from valid JSON
	return data
}
