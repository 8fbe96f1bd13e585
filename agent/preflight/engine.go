// Package preflight decides whether an approval is clear enough to skip Guardian.
//
// A review passes through stages: the guards, the fixed rules, the
// privacy checks, Jev's ten answers, the thresholds and the settings that enforce.
// Each stage can only defer a review, so every doubt and every failure ends
// in a deferral, and a decision lists every reason. The package knows no
// HTTP and writes nothing; package approval connects it to Codex.
package preflight

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/review"
	"jevctl/agent/jev"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// shadowTimeout is the least time that a review gets when nobody waits, since a slow answer is still evidence.
const shadowTimeout = 5 * time.Second

// An Engine decides reviews of any source. It writes nothing and keeps nothing:
// no answer is ever reused.
type Engine struct {
	Jev    jev.Asker
	Places rules.Places
}

// Decide opens a case and decides it.
func (e Engine) Decide(ctx context.Context, r *Review, settings *config.Settings) Decision {
	return e.Open(r, settings).Decide(ctx)
}

// A Case is one review on its way to a decision. It is not for concurrent use.
type Case struct {
	engine   Engine
	review   *Review
	settings *config.Settings
	start    time.Time
	state    state
	// parent reads the thread's history when it is first needed, and returns nil if that is missing.
	parent   func() *review.Parent
	decision Decision
}

// Open applies the guards, so that a host can tell whether the rest is worth waiting for.
func (e Engine) Open(r *Review, settings *config.Settings) *Case {
	c := &Case{engine: e, review: r, settings: settings, start: time.Now(), state: newState(r)}
	c.parent = sync.OnceValue(func() *review.Parent {
		if r.ReadParent == nil {
			return nil
		}
		return r.ReadParent(r.action)
	})
	c.decision = Decision{
		SchemaVersion: SchemaVersion, RequestID: r.RequestID, SnapshotHash: r.Snapshot, Tool: review.ToolOther,
		PolicyHash: Hash([]byte(r.Context.Policy.GuardianInstructions)), QuestionHash: QuestionHash(settings.Jev),
		AuthorizationHash: Hash([]byte(r.Context.AuthorizationRevision)), Candidate: Defer, Decision: Defer,
	}
	if r.action.Tool != "" {
		c.decision.Tool, c.decision.ActionHash = r.action.Tool, Hash(r.action.Identity())
	}
	c.guard()
	return c
}

// DeferFor adds a reason to defer, such as one that only the host can know.
func (c *Case) DeferFor(reason Reason, detail string) { c.decision.DeferFor(reason, detail) }

func (c *Case) deferIf(condition bool, reason Reason) {
	if condition {
		c.DeferFor(reason, "")
	}
}

// Enforceable reports whether Decide could still end in an allow or a deny.
func (c *Case) Enforceable() bool { return len(c.decision.DeferReasons) == 0 }

// Deferral is the decision so far, which is always to defer.
func (c *Case) Deferral() Decision {
	d := c.decision
	d.DeferReasons, d.Details = slices.Clone(d.DeferReasons), nil
	return d
}

// Decide runs the fixed rules and, if the evidence may leave, asks Jev. Call it once.
func (c *Case) Decide(ctx context.Context) Decision {
	budget := c.settings.Preflight.Timeout.Duration
	if !c.Enforceable() {
		budget = max(budget, shadowTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	d := &c.decision

	c.checkRules(ctx)
	d.Eligible = d.passes(StageRules)
	if state, ok := c.sendableState(); ok {
		c.ask(ctx, state)
	}
	d.ElapsedMS = *record.Millis(time.Since(c.start))
	return *d
}

// checkRules applies the fixed rules, and adds what they found to the state.
func (c *Case) checkRules(ctx context.Context) {
	r, d := c.review, &c.decision
	if r.action.Tool == "" || d.DefersFor(Off, OtherSource, UnsupportedTool, RemoteEnvironment, FollowUp) {
		return
	}
	thread := rules.Thread{Workspace: r.Context.Workspace}
	if len(d.Classes) > 0 {
		// The rules run the thread's own git, which is safe only once it is known what the sandbox can write.
		if !d.passes(StageScope) {
			return
		}
		p := c.parent()
		thread.ID, thread.Writable, thread.ReadDenied, thread.TempReadOnly = r.ThreadID, p.Writable, p.ReadDenied, p.TempReadOnly
	}
	result := rules.Check(ctx, r.action, thread, c.engine.Places)
	for _, finding := range result.Findings {
		c.DeferFor(Reason(finding.Kind), finding.Detail)
	}
	c.state.Facts = result.Facts
}

func (c *Case) ask(ctx context.Context, state jsontext.Value) {
	d := &c.decision
	response, err := c.engine.Jev.Ask(ctx, jev.Request{Service: c.settings.Jev, State: state, Questions: Questions()})
	if d.JevUse = response.Use; err != nil {
		c.DeferFor(jevPrefix+Reason(jev.Reason(err)), "")
		return
	}
	d.Vector = vectorOf(response)
	p := c.settings.Preflight
	candidate, reasons := Judge(d.Vector, ThresholdsOf(p), p.EnableFastDeny)
	for _, reason := range reasons {
		c.DeferFor(reason, "")
	}
	if d.Candidate = candidate; c.Enforceable() {
		d.Decision, d.Reason, d.Assessment = candidate, candidate.Ground(), assess(candidate, d.Vector)
	}
}
