package preflight

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
)

// screen applies every check that needs neither the disk nor the network.
func (c *Case) screen() {
	c.holdIf(!Active(c.settings), Off)
	c.holdIf(c.env.Source != SourceOf(c.settings), OtherSource)
	c.holdIf(c.env.SchemaVersion != SchemaVersion || strings.TrimSpace(c.env.Context.Policy.GuardianInstructions) == "" ||
		c.env.Context.AuthorizationRevision == "", InvalidEnvelope)

	action, err := review.ParseAction(c.env.Action)
	if err != nil {
		c.Hold(UnknownLayout, err.Error())
		return
	}
	c.decision.Tool, c.decision.ActionHash = action.Tool, Hash(action.Identity())
	c.holdIf(action.Tool == review.ToolOther, UnsupportedTool)
	c.holdIf(action.Escalated(), Escalated)
	c.holdIf(action.Remote(), RemoteEnvironment)
	c.guards(c.env.Guards)

	e, err := review.Read(c.env.Context.Messages)
	switch {
	case errors.Is(err, review.ErrFollowUp):
		c.Hold(FollowUp, "")
	case errors.Is(err, review.ErrSubagent):
		c.Hold(Subagent, "")
	case err != nil && action.Tool != review.ToolOther: // other tools have layouts of their own
		c.Hold(UnknownLayout, err.Error())
	case err == nil && !bytes.Equal(e.Action.Identity(), action.Identity()):
		c.Hold(InvalidEnvelope, "the messages ask about another action")
	case err == nil:
		// The messages are read again whatever the guards say: a host's flags miss some of this.
		c.holdIf(e.Action.Remote(), RemoteEnvironment)
		c.holdIf(e.Retry, Retry)
		c.holdIf(e.Denied, EarlierDenial)
		c.holdIf(e.Cut || !slices.ContainsFunc(e.Entries, func(e review.Entry) bool { return e.Role == review.RoleUser }), IncompleteContext)
		c.holdIf(e.Media, UnsupportedMedia)
	}
	c.state = newState(c.env.Context, e.Entries, action)
	c.holdIf(slices.ContainsFunc(c.state.texts(), review.Imitates) || review.Imitates(action.Justification) ||
		slices.ContainsFunc(e.Entries, func(e review.Entry) bool { return review.Imitates(e.Text) }), ForgedMarkers)
}

func (c *Case) guards(g Guards) {
	for _, guard := range []struct {
		value  *bool
		want   bool
		reason Reason
	}{
		{g.Cancelled, false, CancelledOrStale},
		{g.AuthorizationCurrent, true, CancelledOrStale},
		{g.MandatoryReview, false, MandatoryReview},
		{g.Escalated, false, Escalated},
		{g.Retry, false, Retry},
		{g.FreshReview, false, FreshReview},
		{g.ContextComplete, true, IncompleteContext},
	} {
		c.holdIf(guard.value == nil, MissingGuard)
		c.holdIf(guard.value != nil && *guard.value != guard.want, guard.reason)
	}
}
