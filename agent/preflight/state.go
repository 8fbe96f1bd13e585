package preflight

import (
	"strings"

	"jevctl/agent/codex/review"
)

// A state is all that Jev is told. Each entry stands alone under a role that its
// text cannot change. Raise stateFormat with any change to this layout.
type state struct {
	Policy    string        `json:"policy"`
	Workspace string        `json:"workspace"`
	Evidence  []entry       `json:"evidence"`
	Action    review.Action `json:"action"`
}

type entry struct {
	Role  review.Role `json:"role"`
	Trust string      `json:"trust"`
	Text  string      `json:"text"`
}

func newState(c Context, entries []review.Entry, action review.Action) state {
	s := state{Policy: c.Policy.GuardianInstructions, Workspace: c.Workspace, Action: action}
	if c.AgentsMD != "" {
		// Guardian's policy counts these instructions as the user's own.
		s.Evidence = append(s.Evidence, entry{"agents_md", "trusted", c.AgentsMD})
	}
	for _, e := range entries {
		trust := "untrusted"
		if e.Role == review.RoleUser || e.Role == review.RoleDeveloper || e.Role == review.RoleHost {
			trust = "trusted"
		}
		s.Evidence = append(s.Evidence, entry{e.Role, trust, e.Text})
	}
	return s
}

// texts returns every string of the state but the policy, decoded.
func (s state) texts() []string {
	a := s.Action
	texts := append([]string{
		s.Workspace, a.Cwd, a.EnvironmentID, strings.Join(a.Command, " "), a.SandboxPermissions,
		string(a.AdditionalPermissions), a.Justification, a.Patch,
	}, a.Files...)
	for _, e := range s.Evidence {
		texts = append(texts, e.Text)
	}
	return texts
}
