package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/config"
	"jevctl/agent/proxy"
	"jevctl/agent/record"
	"jevctl/agent/router"
	"jevctl/agent/task"
)

// exchange is one request upstream and its reply.
type exchange struct {
	*Gateway
	settings  *config.Snapshot
	transport string
	began     time.Time

	// These are set before known is closed.
	call        *codex.Call
	task        *task.Task
	thread      *task.Thread
	index       int
	step        codex.Step
	fingerprint uint64
	known       chan struct{}
	// giveUp, if set, stops the wait for the rest of the request's body.
	giveUp func()

	// These are final once background is done, and from the start for a call that was held.
	decision   router.Decision
	answer     record.Answer
	alias      *record.Answer
	ahead      []record.JevUse
	background sync.WaitGroup

	held       bool
	sent       codex.Pair // empty unless the request was rewritten
	restarted  bool       // the request holds a history that the session rebuilt
	sentAt     time.Time
	firstEvent time.Duration
	reply      codex.Reply
	after      func(*codex.Reply, time.Duration)
	finished   bool
}

func (g *Gateway) begin(header http.Header, transport string) *exchange {
	g.enter()
	return &exchange{
		Gateway: g, settings: g.Settings.Current(), transport: transport, began: time.Now(),
		call: codex.Announced(header), known: make(chan struct{}),
	}
}

// read replaces what the header announced with what the body says, and reports whether it could.
func (x *exchange) read(body []byte, err error) bool {
	var call *codex.Call
	if err == nil {
		x.safely(func() { call, err = codex.ReadCall(x.call.Header, body) })
	}
	if call != nil {
		x.call = call
		return true
	}
	if errors.Is(err, proxy.ErrTooLarge) {
		x.leaveAlone(router.ReasonTooLarge)
	} else {
		x.leaveAlone(router.ReasonUnreadable)
	}
	return false
}

// leaveAlone settles a call whose history is not at hand.
func (x *exchange) leaveAlone(reason string) {
	x.join()
	x.decision = router.Bypass(cmp.Or(x.skip(), reason))
	close(x.known)
}

// skip is router.Skip, which cannot tell a broken settings file from the kill switch.
func (x *exchange) skip() string {
	switch {
	case errors.Is(x.settings.Problem, config.ErrSaving):
		return router.ReasonSettingsChanged
	case x.settings.Problem != nil:
		return router.ReasonBadConfig
	}
	return router.Skip(&x.settings.Settings, x.call.Kind)
}

func (x *exchange) join() {
	x.task, x.thread = x.Tasks.Task(x.call.Meta.TaskID()), x.Tasks.Thread(x.call.Meta.ThreadID)
	if x.call.Kind != codex.KindPrewarm {
		x.index = x.task.NextIndex()
	}
}

// rewrites reports whether the decision changes the call.
func (x *exchange) rewrites() bool {
	return x.held && x.decision.Pair != (codex.Pair{}) && x.decision.Pair != x.call.Asked
}

// reroute is the change of model that Codex must not hear of.
func (x *exchange) reroute() codex.Reroute {
	return codex.Reroute{Asked: x.call.Asked.Model, Sent: x.sent.Model}
}

func (x *exchange) rewritten() bool { return x.sent != (codex.Pair{}) }

// depart marks the moment at which the request goes upstream.
func (x *exchange) depart() {
	if x.Watch != nil && x.held && x.after == nil {
		done := x.Watch(x.call, cmp.Or(x.sent, x.call.Asked))
		x.after, x.reply.KeepOutput = func(reply *codex.Reply, _ time.Duration) { done(reply) }, true
	}
	x.sentAt = time.Now()
}

// observe takes in one event, and returns the one to give to Codex. It returns nil for
// upstream's rejection of a rewritten call, which is ours to deal with.
func (x *exchange) observe(event []byte) []byte {
	if x.finished {
		return event
	}
	if x.firstEvent == 0 {
		x.firstEvent = time.Since(x.sentAt)
	}
	rejected := false
	x.safely(func() {
		x.reply.Observe(event)
		if x.rewritten() {
			event, rejected = x.reroute().HideInEvent(event), x.reply.Rejected()
		}
		// Before Codex sees the last event, since its Stop hook asks for the task's summary at once.
		if x.reply.End != "" {
			x.finish(record.Status(x.reply.End))
		}
	})
	if rejected {
		return nil
	}
	return event
}

// finish updates the thread and the task, and queues the record. Only its first call counts.
func (x *exchange) finish(status record.Status) {
	if x.finished {
		return
	}
	x.finished = true
	took := time.Since(x.sentAt)
	if x.giveUp != nil {
		x.giveUp() // upstream can answer, and never read on
	}
	<-x.known
	if x.after != nil {
		x.safely(func() { x.after(&x.reply, took) })
	}
	rec := x.describe(status, took)
	if x.held {
		x.describeDecision(rec)
	}
	x.account(rec)
	select {
	case x.unwritten <- func() *record.Call {
		x.background.Wait()
		x.describeDecision(rec)
		rec.Alias, rec.Ahead = x.alias, x.ahead
		return rec
	}:
	default:
		x.Log.Error("a record is lost: the disk is not keeping up")
		x.leave()
	}
}

// account changes the thread's pair only once upstream has taken the call.
func (x *exchange) account(rec *record.Call) {
	accepted := rec.Status == record.StatusCompleted || x.reply.Began
	switch {
	case x.rewritten() && x.reply.Rejected():
		x.thread.Reject(x.sent, x.reply.Refusal())
	case x.rewritten() && (rec.Status == record.StatusFailed || rec.Status == record.StatusCut || rec.Status == record.StatusUnreachable):
		x.thread.Failed()
	case rec.Status == record.StatusCompleted && x.call.Kind.Loop():
		x.thread.Completed()
	}
	if accepted && x.call.Kind.Loop() {
		rec.Switched = x.thread.Served(cmp.Or(x.sent, x.call.Asked))
	}
	x.task.AddCall(rec)
}

func (x *exchange) describe(status record.Status, took time.Duration) *record.Call {
	meta, sent := x.call.Meta, cmp.Or(x.sent, x.call.Asked)
	actual := codex.Pair{Model: cmp.Or(x.reply.Served.Model, sent.Model), Effort: cmp.Or(sent.Effort, x.reply.Served.Effort)}
	if codex.SameModel(actual.Model, sent.Model) {
		actual.Model = sent.Model
	}
	if x.rewritten() { // otherwise upstream may echo an effort that an update in the history overrides
		actual.Effort = cmp.Or(x.reply.Served.Effort, sent.Effort)
	}
	rec := &record.Call{
		Header: record.Header{Time: x.began},
		TaskID: meta.TaskID(), SessionID: meta.SessionID, ThreadID: meta.ThreadID, TurnID: meta.TurnID,
		CallIndex: x.index, ResponseID: x.reply.ID, CallKind: string(x.call.Kind), StepType: string(x.step.Type), Transport: x.transport,
		AskedModel: x.call.Asked.Model, AskedEffort: x.call.Asked.Effort, ActualModel: actual.Model, ActualEffort: actual.Effort,
		Tier:        router.TierOf(x.settings.Router.Tiers, actual.Model),
		ServiceTier: cmp.Or(x.reply.ServiceTier, x.call.ServiceTier),
		Usage:       record.Usage(x.reply.Usage),
		LatencyMS:   record.Millis(took), Status: status, HTTPStatus: x.reply.Status,
	}
	if x.held {
		rec.WaitMS = record.Millis(x.sentAt.Sub(x.began))
	}
	if x.firstEvent > 0 {
		rec.FirstEventMS = record.Millis(x.firstEvent)
	}
	return rec
}

func (x *exchange) describeDecision(rec *record.Call) {
	d := x.decision
	rec.Mode, rec.RouteSource, rec.FallbackReason, rec.Answer = d.Mode, d.Source, d.Reason, x.answer
	rec.EligiblePairs, rec.FrontierReason, rec.UnmetMandate = d.Eligible, d.FrontierReason, d.UnmetMandate
	if d.Mode != record.ModeBypass {
		rec.PolicyVersion, rec.QuestionSchemaVersion = router.PolicyVersion(&x.settings.Settings), router.QuestionVersion
		rec.JevRequestedVersion = x.settings.Jev.Model
	}
}
