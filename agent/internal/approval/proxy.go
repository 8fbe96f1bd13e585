package approval

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"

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
		j.deferFor(preflight.StateTooLarge)
		return j
	}
	thread := j.record.ThreadID
	r, err := preflight.ReadRequest(body, j.record.ReviewID, thread, preflight.Proxy{
		SessionID: j.session, CodexVersion: j.record.CodexVersion,
		Unmanaged: func() bool { return s.options.Unmanaged(j.caller) },
	})
	if err != nil {
		j.deferFor(preflight.UnknownLayout)
		return j
	}
	r.ReadParent = rollout.ParentQuery{CodexHome: s.options.Home.Codex, ThreadID: thread, TurnID: parentTurn, Arrived: j.record.Time}.Read
	c := s.engine.Open(r, &j.settings.Settings)
	if o := s.ledger.claim(offerKey{thread, c.Deferral().ActionHash}); o != nil {
		<-o.scored
		if r := &o.job.record; !o.job.committed {
			r.GuardianThreadID, r.GuardianTurnID, r.CodexVersion = j.record.GuardianThreadID, j.record.GuardianTurnID, j.record.CodexVersion
			return o.job
		}
	}
	s.decide(j, c)
	return j
}
