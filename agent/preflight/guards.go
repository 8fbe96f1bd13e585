package preflight

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
)

// guard applies every check that decides whether a review is the preflight's to judge,
// and whether its answer may be enforced. The fixed rules, privacy and Jev come after.
func (c *Case) guard() {
	r := c.review
	c.deferIf(!Active(c.settings), Off)
	c.deferIf(r.Source != SourceOf(c.settings), OtherSource)
	c.deferIf(strings.TrimSpace(r.Context.Policy.GuardianInstructions) == "" || r.Context.AuthorizationRevision == "", InvalidEnvelope)
	c.guardAction()
	if !r.fromWire {
		c.guardHostFlags(r.Guards)
	}
	c.guardEvidence()
	// The thread's history may be long, so it is read only where it could change the result.
	if c.decision.passes(StageScope) {
		c.guardParent()
	}
	c.deferIf(!c.settings.Preflight.AllowRemoteContext, NoConsent)
	for _, reason := range EnforcementBlockers(c.settings, r.Source, c.decision.Tool, c.decision.Classes, c.decision.PolicyHash) {
		c.DeferFor(reason, "")
	}
	if r.Proxy != nil {
		c.guardProxy(r.Proxy)
	}
}

func (c *Case) guardAction() {
	action := c.review.action
	c.deferIf(action.Tool == review.ToolOther, UnsupportedTool)
	c.deferIf(action.Remote() || c.review.evidence.Action.Remote(), RemoteEnvironment)
	if !action.Escalated() {
		return
	}
	// The native module takes no answer for an escalation, and no class holds a request for more permissions.
	if c.review.Source != SourceProxy || !action.OnlyLeavesSandbox() {
		c.DeferFor(Escalated, "")
		return
	}
	reading := shell.Read(action.Command)
	for _, class := range reading.Classes {
		c.decision.Classes = append(c.decision.Classes, string(class))
	}
	if len(reading.Classes) == 0 {
		c.DeferFor(Escalated, reading.Why)
	}
}

// guardHostFlags reads the guards of an envelope.
func (c *Case) guardHostFlags(g Guards) {
	expect := func(flag *bool, want bool, reason Reason) {
		c.deferIf(flag == nil, MissingGuard)
		c.deferIf(flag != nil && *flag != want, reason)
	}
	expect(g.Cancelled, false, CancelledOrStale)
	expect(g.AuthorizationCurrent, true, CancelledOrStale)
	expect(g.MandatoryReview, false, MandatoryReview)
	expect(g.Escalated, len(c.decision.Classes) > 0, Escalated)
	expect(g.Retry, false, Retry)
	expect(g.FreshReview, false, FreshReview)
	expect(g.ContextComplete, true, IncompleteContext)
}

// guardEvidence looks at the messages whatever a host's flags say, since those miss some of this.
func (c *Case) guardEvidence() {
	e := c.review.evidence
	switch err := c.review.unreadable; {
	case errors.Is(err, review.ErrFollowUp):
		c.DeferFor(FollowUp, "")
	case errors.Is(err, review.ErrSubagent):
		c.DeferFor(Subagent, "")
	case errors.Is(err, errInvalidEnvelope):
		c.DeferFor(InvalidEnvelope, err.Error())
	case err != nil && c.review.action.Tool != review.ToolOther: // other tools have layouts of their own
		c.DeferFor(UnknownLayout, err.Error())
	case err == nil:
		c.deferIf(e.Retry, Retry)
		c.deferIf(e.Denied, EarlierDenial)
		c.deferIf(e.Incomplete || !slices.ContainsFunc(e.Entries, func(e review.Entry) bool { return e.Role == review.RoleUser }), IncompleteContext)
		c.deferIf(e.Media, UnsupportedMedia)
	}
	// Jev never sees a tool's output, but forged markers there show that someone is steering the agent.
	texts := append(c.state.texts(), c.review.action.Justification)
	for _, entry := range e.Entries {
		if !entry.Role.Trusted() {
			texts = append(texts, entry.Text)
		}
	}
	c.deferIf(slices.ContainsFunc(texts, review.Imitates), ForgedMarkers)
}

// guardParent checks the review against the reviewed thread's own history.
func (c *Case) guardParent() {
	r, p := c.review, cmp.Or(c.parent(), &review.Parent{})
	c.deferIf(p.Unseen || r.evidence.Doubtful && !p.Confirms(r.evidence.Entries), IncompleteContext)
	c.deferIf(p.Denied, EarlierDenial)
	if r.action.Escalated() {
		// The rules ask what the agent could have planted. That must be known, and must not change once they have looked.
		c.deferIf(!p.SandboxKnown, SandboxUnknown)
		c.deferIf(c.parent() != nil && !p.Idle, CommandRunning)
	}
}

// guardProxy stands in for the guards that are not on the wire. Cancellation and
// newer messages from the user are looked at last of all, by package approval.
func (c *Case) guardProxy(p *Proxy) {
	c.deferIf(c.review.ThreadID == "" || c.review.ThreadID != p.SessionID, Subagent)
	c.deferIf(!review.Supported(p.CodexVersion), UnknownVersion)
	if c.Enforceable() && review.MayReuseApprovals(p.CodexVersion) {
		c.deferIf(c.parent() == nil || c.parent().ApprovalPolicy != "on-request", ApprovalReusable)
	}
	c.deferIf(c.Enforceable() && !p.Unmanaged(), ManagedRequirements)
}
