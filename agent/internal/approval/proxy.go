package approval

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// Review takes one of Guardian's requests. A verdict that is not empty answers
// Codex in Guardian's place. Otherwise the request must go upstream unchanged,
// and after, if it is not nil, be given Guardian's reply.
func (s *Service) Review(ctx context.Context, call *codex.Call) (verdict string, after func(*codex.Reply, time.Duration)) {
	settings, meta := s.options.Settings.Current(), call.Meta
	isReview := call.Kind == codex.KindGuardian && meta.ThreadSource == "guardian_review" && meta.RequestKind == "turn"
	if !isReview || !review.IsID(meta.TurnID) || !preflight.Active(&settings.Settings) {
		return "", nil
	}
	w, first := s.ledger.open(preflight.SourceProxy, meta.TurnID)
	after = func(reply *codex.Reply, took time.Duration) { w.add(call.Asked.Model, reply, took) }
	if !first {
		return "", after
	}

	j, cancel := s.newJob(ctx, settings, meta.SessionID, record.Review{
		TaskID: meta.TaskID(), ThreadID: id(call.Header.Get("X-Codex-Parent-Thread-Id")), ReviewID: meta.TurnID,
		GuardianThreadID: meta.ThreadID, GuardianTurnID: meta.TurnID,
		Source: preflight.SourceProxy, CodexVersion: id(call.Header.Get("Version")),
	})
	defer cancel()
	// Scoring may outlive the request. One byte past the limit is enough to refuse the body.
	body := bytes.Clone(call.Body[:min(len(call.Body), preflight.MaxEnvelopeBytes+1)])
	started := s.spawn(func() {
		owner := j
		j.guarded(func() { owner = s.takeRequest(j, body, meta.ParentTurnID) })
		if body = nil; !owner.committed {
			s.write(owner, w.wait(s.life))
		}
	})
	if !started {
		s.turnAway(j)
	}
	if settings.Preflight.Mode != config.ModeEnforce || settings.Preflight.Source != config.SourceProxy {
		return "", after
	}
	if d := j.wait(preflight.Decision{}); d.Assessment != nil {
		if text, err := json.Marshal(d.Assessment); err == nil {
			return string(text), nil
		}
	}
	return "", after
}

// takeRequest decides a review from the wire, and returns the job whose record Guardian's verdict belongs on.
func (s *Service) takeRequest(j *job, body []byte, parentTurn string) *job {
	if len(body) > preflight.MaxEnvelopeBytes {
		j.hold(preflight.StateTooLarge)
		return j
	}
	env, err := j.envelope(body)
	if err != nil {
		j.hold(preflight.UnknownLayout)
		return j
	}
	c := s.engine.Open(env, &j.settings.Settings)
	if o := s.ledger.claim(offerKey{env.ThreadID, c.Deferral().ActionHash}); o != nil {
		<-o.scored
		if r := &o.job.record; !o.job.committed {
			r.GuardianThreadID, r.GuardianTurnID, r.CodexVersion = j.record.GuardianThreadID, j.record.GuardianTurnID, j.record.CodexVersion
			return o.job
		}
	}

	// What follows stands in for the guards that are not on the wire.
	if env.ThreadID == "" || env.ThreadID != j.session {
		c.Hold(preflight.Subagent, "")
	}
	version := j.record.CodexVersion
	if !review.Tested(version) {
		c.Hold(preflight.UnknownVersion, "")
	}
	if c.Enforceable() && review.ReusesApprovals(version) && rollout.ApprovalPolicy(s.options.Home.Codex, env.ThreadID, parentTurn) != "on-request" {
		c.Hold(preflight.ApprovalReusable, "")
	}
	if c.Enforceable() && !s.options.Unmanaged(j.caller) {
		c.Hold(preflight.ManagedRequirements, "")
	}
	s.decide(j, c)
	return j
}

// envelope builds what the native module would have sent.
func (j *job) envelope(data []byte) (*preflight.Envelope, error) {
	body, err := review.ReadBody(data)
	if err != nil {
		return nil, err
	}
	// The engine reads the messages too, and names the reason if that fails.
	e, _ := review.Read(body.Messages)
	revision := fmt.Appendf(nil, "%q", body.AgentsMD)
	for _, entry := range e.Entries {
		if entry.Role == review.RoleUser {
			revision = fmt.Appendf(revision, "%q", entry.Text)
		}
	}
	return &preflight.Envelope{
		SchemaVersion: preflight.SchemaVersion, RequestID: j.record.ReviewID, Source: preflight.SourceProxy,
		ThreadID: j.record.ThreadID, TaskID: j.record.TaskID, Snapshot: preflight.Hash(data),
		Action: jsontext.Value(review.LastAction(body.Messages)),
		Context: preflight.Context{
			Policy: preflight.Policy{GuardianInstructions: body.Policy}, AgentsMD: body.AgentsMD, Workspace: body.Workspace,
			Folders: body.Folders, Messages: body.Messages, AuthorizationRevision: preflight.Hash(revision),
		},
		Guards: preflight.Guards{
			ContextComplete: new(!e.Cut), Retry: new(e.Retry), Escalated: new(e.Action.Escalated()),
			// Inferred: requirements, cancellation and newer messages are looked at before any answer.
			MandatoryReview: new(false), FreshReview: new(false), Cancelled: new(false), AuthorizationCurrent: new(true),
		},
	}, nil
}
