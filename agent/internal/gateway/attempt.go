package gateway

import (
	"cmp"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// change is how what went upstream differs from what Codex sent. The zero value is Codex's own request.
type change struct {
	// pair, if set, took the place of the one that Codex asked for.
	pair codex.Pair
	// rebuilt means that a WebSocket's history, as the session kept it, took the place of the previous response.
	rebuilt bool
}

// attempt is one trip upstream, from sending to the record. One goroutine uses it at a time.
type attempt struct {
	gateway  *Gateway
	decision *decision
	// lateDecision, if set, waits for the decision on a call that was sent before it was read.
	lateDecision func() *decision
	change       change
	// undoable means that there is a change, and that Codex's own request may take its place.
	undoable bool
	// reroute is the change of model that Codex must not hear of.
	reroute codex.Reroute
	// after, if set, is given the reply and the time that it took.
	after func(*codex.Reply, time.Duration)

	sentAt     time.Time
	firstEvent time.Duration
	reply      codex.Reply
	finished   bool
}

// start begins an attempt to send a call with a change. It must be finished.
func (g *Gateway) start(call *codex.Call, d *decision, c change) *attempt {
	g.open.Add(1)
	sent := cmp.Or(c.pair, call.Asked)
	a := &attempt{
		gateway: g, decision: d, change: c, reroute: codex.Reroute{Asked: call.Asked.Model, Sent: sent.Model}, sentAt: time.Now(),
		undoable: c != (change{}) && (c.pair == codex.Pair{} || !d.route.AfterStop),
	}
	if g.Watch != nil && d.request.blocking {
		g.safely(func() {
			done := g.Watch(call, sent)
			a.after, a.reply.KeepOutput = func(reply *codex.Reply, _ time.Duration) { done(reply) }, true
		})
	}
	return a
}

// needsOriginal reports whether upstream refused our change, and not Codex's call. Codex
// must then not see the refusal, and its own request goes upstream instead. That attempt
// has no change, so whatever upstream says to it reaches Codex.
func (a *attempt) needsOriginal() bool { return a.undoable && a.reply.Rejected() }

// observe takes in one event, and returns the one to give to Codex, or nil if the attempt needsOriginal.
func (a *attempt) observe(event []byte) []byte {
	if a.finished {
		return event
	}
	if a.firstEvent == 0 {
		a.firstEvent = time.Since(a.sentAt)
	}
	a.gateway.safely(func() {
		a.reply.Observe(event)
		event = a.reroute.HideInEvent(event)
	})
	if a.reply.End == "" {
		return event
	}
	// Before Codex sees the last event, since its Stop hook asks for the task's summary at once.
	if a.finish(record.Status(a.reply.End)); a.needsOriginal() {
		return nil
	}
	return event
}

// finish tells the router how the attempt ended, and queues the record. Only its first call counts.
func (a *attempt) finish(status record.Status) {
	if a.finished {
		return
	}
	a.finished = true
	g, took := a.gateway, time.Since(a.sentAt)
	if a.lateDecision != nil {
		a.decision = a.lateDecision()
	}
	d := a.decision
	if a.after != nil {
		g.safely(func() { a.after(&a.reply, took) })
	}
	rec, outcome := a.record(status, took), a.outcome(status)
	report := func() {
		d.route.Describe(rec)
		rec.Switched = d.session.Observe(d.route, outcome)
	}
	g.safely(func() {
		task := g.Tasks.Task(rec.TaskID)
		if rec.CallKind != codex.KindPrewarm {
			rec.CallIndex = task.NextIndex()
		}
		if d.request.blocking {
			report()
		}
		task.AddCall(rec)
	})
	write := func() { // this waits for the answers that the call did not wait for
		if d.scoring.Wait(); !d.request.blocking {
			report()
		}
		if rec.Alias = d.route.Alias(); g.Warm != nil && rec.JevAnswer != "" {
			go g.Warm(d.request.settings.Valid, d.request.settings.Jev)
		}
		g.Records.Append(rec)
	}
	select {
	case g.unwritten <- write:
	default:
		g.Log.Error("a record is lost: the disk is not keeping up")
		g.open.Add(-1)
	}
}

// outcome is what the router learns from the attempt.
func (a *attempt) outcome(status record.Status) router.Outcome {
	call, sent, reply := a.decision.request.call, a.change.pair, &a.reply
	return router.Outcome{
		Time: time.Now(), TaskID: call.Meta.TaskID(), Kind: call.Kind, Ran: cmp.Or(sent, call.Asked), Rewritten: sent != codex.Pair{},
		Status: status, Began: reply.Began, Refusal: reply.Refusal(), Stopped: reply.Stopped(), Usage: reply.Usage,
	}
}

// record describes the request and the reply. The decision adds its own part.
func (a *attempt) record(status record.Status, took time.Duration) *record.Call {
	r := a.decision.request
	call, meta, reply := r.call, r.call.Meta, &a.reply
	sent := cmp.Or(a.change.pair, call.Asked)
	actual := codex.Pair{Model: cmp.Or(reply.Served.Model, sent.Model), Effort: cmp.Or(sent.Effort, reply.Served.Effort)}
	if codex.SameModel(actual.Model, sent.Model) {
		actual.Model = sent.Model
	}
	if sent != call.Asked { // otherwise upstream may echo an effort that an update in the history overrides
		actual.Effort = cmp.Or(reply.Served.Effort, sent.Effort)
	}
	rec := &record.Call{
		Header: record.Header{Time: r.began},
		TaskID: meta.TaskID(), SessionID: meta.SessionID, ThreadID: meta.ThreadID, TurnID: meta.TurnID,
		ResponseID: reply.ID, CallKind: call.Kind, StepType: a.decision.step.Type, Transport: r.transport, Login: codex.LoginOf(call.Header),
		AskedModel: call.Asked.Model, AskedEffort: call.Asked.Effort, ActualModel: actual.Model, ActualEffort: actual.Effort,
		Tier: router.TierOf(r.settings.Router.Tiers, actual.Model), ServiceTier: cmp.Or(call.ServiceTier, reply.ServiceTier),
		Usage: reply.Usage, Limits: reply.Limits, InputTransformations: reply.InputTransformations,
		LatencyMS: record.Millis(took), Status: status, HTTPStatus: reply.Status,
	}
	if r.blocking {
		rec.WaitMS = record.Millis(a.sentAt.Sub(r.began))
	}
	if a.firstEvent > 0 {
		rec.FirstEventMS = record.Millis(a.firstEvent)
	}
	return rec
}
