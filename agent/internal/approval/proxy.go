package approval

import (
	"bytes"
	"cmp"
	"context"
	"sync"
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
	settings, meta := s.Settings.Current(), call.Meta
	isReview := call.Kind == codex.KindGuardian && meta.ThreadSource == "guardian_review" && meta.RequestKind == "turn"
	if !isReview || !review.IsID(meta.TurnID) || !preflight.Active(&settings.Settings) {
		return "", nil
	}
	w, first := s.watch(preflight.SourceProxy, meta.TurnID)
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
	// Scoring may outlive the request, whose memory the gateway recycles. One byte past the limit is enough to refuse the body.
	body := bytes.Clone(call.Body[:min(len(call.Body), preflight.MaxEnvelopeBytes+1)])
	owner := j
	j.start(func() { owner = j.takeRequest(body, meta.ParentTurnID) }, func() {
		if body = nil; !owner.committed {
			owner.write(w.wait(s.life))
		}
	})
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
func (j *job) takeRequest(body []byte, parentTurn string) *job {
	if len(body) > preflight.MaxEnvelopeBytes {
		j.deferFor(preflight.StateTooLarge)
		return j
	}
	thread := j.record.ThreadID
	r, err := preflight.ReadRequest(body, j.record.ReviewID, thread, preflight.Proxy{
		SessionID: j.session, CodexVersion: j.record.CodexVersion,
		Unmanaged: func() bool { return j.Unmanaged(j.caller) },
	})
	if err != nil {
		j.deferFor(preflight.UnknownLayout)
		return j
	}
	r.ReadParent = rollout.ParentQuery{CodexHome: j.Home.Codex, ThreadID: thread, TurnID: parentTurn, Arrived: j.record.Time}.Read
	c := j.engine.Open(r, &j.settings.Settings)
	if offer, found := j.offers.Peek([2]string{thread, c.Deferral().ActionHash}); found {
		if native := <-offer; native != nil {
			r := &native.record
			r.GuardianThreadID, r.GuardianTurnID, r.CodexVersion = j.record.GuardianThreadID, j.record.GuardianTurnID, j.record.CodexVersion
			return native
		}
	}
	j.decide(c)
	return j
}

// guardianDeadline is a little more than Codex gives Guardian for one review.
const guardianDeadline = 100 * time.Second

// A watch adds up Guardian's requests in one review.
type watch struct {
	// done is closed at Guardian's verdict.
	done chan struct{}

	mu    sync.Mutex
	start time.Time
	sum   record.Guardian
}

func (w *watch) add(asked string, reply *codex.Reply, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &w.sum
	if g.Outcome != "" {
		return
	}
	if g.Requests++; g.Requests == 1 {
		w.start, g.Usage = time.Now().Add(-took), reply.Usage
	} else {
		u := reply.Usage
		g.Usage = record.Usage{
			Input: plus(g.Input, u.Input), Cached: plus(g.Cached, u.Cached), CacheWrite: plus(g.CacheWrite, u.CacheWrite),
			Output: plus(g.Output, u.Output), Reasoning: plus(g.Reasoning, u.Reasoning),
		}
	}
	g.Model, g.ElapsedMS = cmp.Or(reply.Served.Model, id(asked)), record.Millis(time.Since(w.start))
	if verdict, ok := review.ParseVerdict(reply.Text()); ok && reply.End == codex.EndCompleted {
		g.Outcome, g.RiskLevel, g.UserAuthorization = verdict.Outcome, verdict.RiskLevel, verdict.UserAuthorization
		close(w.done)
	}
}

func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// wait returns Guardian's part once it has given its verdict or can no longer give one.
func (w *watch) wait(ctx context.Context) *record.Guardian {
	select {
	case <-w.done:
	case <-ctx.Done():
	case <-time.After(guardianDeadline):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sum.Requests == 0 {
		return nil
	}
	return new(w.sum)
}
