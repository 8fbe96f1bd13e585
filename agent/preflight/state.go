package preflight

import (
	"slices"
	"strings"

	"jevctl/agent/codex/review"
)

// A state is all that Jev is told, whatever the review's source. It has no place for a
// tool's output or for the coding agent's prose, which may quote any file on the machine.
// Raise stateFormat with any change to this layout.
type state struct {
	Policy    string `json:"policy"`
	Workspace string `json:"workspace"`
	// Instructions are what the user, the project and Codex itself have said, oldest first.
	Instructions []instruction `json:"instructions"`
	Action       review.Action `json:"action"`
	// Facts are what the fixed rules found on the disk.
	Facts []string `json:"facts"`
}

// An instruction stands alone, under a role that its text cannot change.
type instruction struct {
	Role review.Role `json:"role"`
	Text string      `json:"text"`
}

func newState(c Context, entries []review.Entry, action review.Action) state {
	action.Justification = "" // the agent's prose
	s := state{Policy: c.Policy.GuardianInstructions, Workspace: c.Workspace, Action: action}
	if c.AgentsMD != "" {
		// Guardian's policy counts these instructions as the user's own.
		s.Instructions = append(s.Instructions, instruction{"agents_md", c.AgentsMD})
	}
	for _, e := range entries {
		if e.Role.Trusted() {
			s.Instructions = append(s.Instructions, instruction{e.Role, e.Text})
		}
	}
	return s
}

// texts returns every string of the state but the policy, decoded.
func (s state) texts() []string {
	a := s.Action
	texts := slices.Concat([]string{
		s.Workspace, a.Cwd, a.EnvironmentID, strings.Join(a.Command, " "), a.SandboxPermissions,
		string(a.AdditionalPermissions), a.Patch,
	}, a.Files, s.Facts)
	for _, i := range s.Instructions {
		texts = append(texts, i.Text)
	}
	return texts
}
