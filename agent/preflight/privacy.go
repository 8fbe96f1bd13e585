package preflight

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
)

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
	folders := append([]string{r.context.Workspace, r.action.Cwd}, r.context.Folders...)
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
		escalation := c.decision.DefersFor(Escalated) && (r == Escalated || r == FreshReview || r == NotInAClass || r == AgentCouldSteer)
		if escalation || r == IncompleteContext && len(c.decision.Classes) == 0 {
			return false
		}
	}
	return r.Stage() != StageEnforcement
}
