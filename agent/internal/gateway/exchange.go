package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/internal/task"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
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
