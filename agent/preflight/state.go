package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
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

func newState(r *Review) state {
	s := state{Policy: r.Context.Policy.GuardianInstructions, Workspace: r.Context.Workspace, Action: r.action}
	s.Action.Justification = "" // the agent's prose
	if r.Context.AgentsMD != "" {
		// Guardian's policy counts these instructions as the user's own.
		s.Instructions = append(s.Instructions, instruction{"agents_md", r.Context.AgentsMD})
	}
	for _, e := range r.evidence.Entries {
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

// sendableState applies the privacy checks, and returns the state if Jev is to be asked.
func (c *Case) sendableState() (jsontext.Value, bool) {
	if exclude := c.settings.Privacy.Exclude; len(exclude) > 0 {
		c.deferIf(privacy.Excluded(exclude, c.folders()...), ExcludedFolder)
	}
	state, err := json.Marshal(c.state)
	c.deferIf(err != nil, InvalidEnvelope)
	if limit := c.settings.Preflight.MaxStateBytes; len(state) > limit {
		c.DeferFor(StateTooLarge, fmt.Sprintf("%d bytes against %d", len(state), limit))
	}
	if slices.ContainsFunc(c.decision.DeferReasons, c.forbidsAsking) {
		return nil, false
	}
	if privacy.HasSecret(append(c.state.texts(), c.state.Policy)...) {
		c.DeferFor(PossibleSecret, "")
		return nil, false
	}
	return state, true
}

// folders returns those that the thread has worked in or added, with "" if some are unknown. Guardian's request
// names only the present ones, and the native module only the workspace, so the rest come from the history.
func (c *Case) folders() []string {
	r := c.review
	folders := append([]string{r.Context.Workspace, r.action.Cwd}, r.Context.Folders...)
	if p := c.parent(); p != nil {
		return append(folders, p.Folders...)
	}
	if r.Source == SourceNative && r.ReadParent != nil {
		return append(folders, "")
	}
	return folders
}

// forbidsAsking tells the reasons that keep the evidence here from those that only prevent enforcing.
func (c *Case) forbidsAsking(r Reason) bool {
	if c.settings.Preflight.Observe == config.ObserveAll {
		// Codex counts an escalation as a fresh review, and its point is to run a program with effects that no rule knows.
		escalation := c.decision.DefersFor(Escalated) && (r == Escalated || r == FreshReview || r == Reason(rules.NoClass) || r == Reason(rules.Steerable))
		if escalation || r == IncompleteContext && len(c.decision.Classes) == 0 {
			return false
		}
	}
	return r.Stage() != StageEnforcement
}
