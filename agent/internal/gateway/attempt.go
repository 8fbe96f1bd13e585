package gateway

import (
	"cmp"
	"time"

	"jevctl/agent/codex"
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
	gateway *Gateway
	// decided returns the request and its decision. For a call that did not wait for them, it waits.
	decided func() (request, *decision)
	change  change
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

// start begins an attempt whose decision may still be to come. It must be finished.
func (g *Gateway) start(decided func() (request, *decision)) *attempt {
	g.enter()
	return &attempt{gateway: g, decided: decided, sentAt: time.Now()}
}

// startDecided begins an attempt to send r with a change.
func (g *Gateway) startDecided(r request, d *decision, c change) *attempt {
	kept := r.withoutBody()
	a := g.start(func() (request, *decision) { return kept, d })
	sent := cmp.Or(c.pair, r.call.Asked)
	a.change, a.reroute = c, codex.Reroute{Asked: r.call.Asked.Model, Sent: sent.Model}
	a.undoable = c != (change{}) && (c.pair == codex.Pair{} || !d.route.AfterStop)
	if g.Watch != nil && r.blocking {
		g.safely(func() {
			done := g.Watch(r.call, sent)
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
	r, d := a.decided()
	if a.after != nil {
		g.safely(func() { a.after(&a.reply, took) })
	}
	rec := a.record(r, status, took)
	g.safely(func() { d.ended(rec, a.change.pair, &a.reply) })
	select {
	case g.unwritten <- func() *record.Call { d.complete(rec); return rec }:
	default:
		g.Log.Error("a record is lost: the disk is not keeping up")
		g.leave()
	}
}
