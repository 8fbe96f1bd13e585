package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/task"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// decision is the router's part in one request.
type decision struct {
	request request // without its body
	task    *task.Task
	session *router.Session
	step    codex.Step

	// route is final once scoring is done, and from the start for a blocking request.
	route   router.Decision
	scoring sync.WaitGroup
	outcome router.Outcome
}

// decide settles a blocking request. Any other is only scored, beside the real call.
// It keeps nothing of the request's body or history, and recovers from a panic.
func (g *Gateway) decide(r request) *decision {
	meta := r.call.Meta
	d := &decision{
		request: r.withoutBody(), task: g.Tasks.Task(meta.TaskID()), session: g.Router.Session(meta.ThreadID),
		route: router.Bypass(router.ReasonPanic),
	}
	g.safely(func() {
		if r.unread == "" {
			d.step = r.call.Step(r.history)
		}
		if r.call.Kind == codex.KindMain && (d.step.Type == codex.StepUserTurn || r.unread != "") { // an unread call may hold one
			g.Tasks.NoteUserMessage(meta.SessionID)
		}
		if reason := skip(r); reason != "" {
			d.route = router.Bypass(reason)
		} else if facts := g.facts(r, d); r.blocking {
			g.route(d, facts)
		} else {
			d.scoring.Go(func() { g.safely(func() { g.route(d, facts) }) })
		}
	})
	return d
}

// skip returns why the router has no part in a call, or "".
func skip(r request) string {
	switch {
	case errors.Is(r.settings.Problem, config.ErrSaving):
		return router.ReasonSettingsChanged
	case r.settings.Problem != nil:
		return router.ReasonBadConfig
	}
	reason := cmp.Or(router.Skip(&r.settings.Settings, r.call.Kind), r.unread)
	if reason == "" && r.blocking && !r.call.Spliceable() {
		return router.ReasonUnreadable
	}
	return reason
}

// facts leaves the history unsearched until the router wants the details, unless it will be gone by then.
func (g *Gateway) facts(r request, d *decision) router.Facts {
	call, meta := r.call, r.call.Meta
	search := func() (details router.Details) {
		if call.Kind == codex.KindMain {
			details = router.Details{Prompts: r.history.Prompts(meta.TurnID), PlanMode: r.history.PlanMode(), HasReplies: r.history.HasReplies()}
		}
		if len(r.settings.Privacy.Exclude) > 0 {
			details.Folders = r.history.Folders()
		}
		return details
	}
	if !r.blocking {
		found := search()
		search = func() router.Details { return found }
	}
	return router.Facts{
		Time: r.began, SessionID: cmp.Or(meta.SessionID, meta.ThreadID), TaskID: meta.TaskID(), TurnID: meta.TurnID,
		Fingerprint: call.Fingerprint(r.history), Kind: call.Kind, Asked: call.Chosen(), Step: d.step, Needs: call.Needs(r.history),
		ReadDetails: func(ctx context.Context) router.Details {
			details := search()
			details.Catalogue, details.ReviewRequired = g.Host.Models(ctx, d.request.call)
			return details
		},
	}
}

func (g *Gateway) route(d *decision, facts router.Facts) {
	settings := d.request.settings
	// The decision outlives a hang-up, since Codex's retry will want it, but not a change of settings.
	route := d.session.Decide(settings.Valid, &settings.Settings, facts)
	if settings.Valid.Err() != nil {
		route = route.Fallback(router.ReasonSettingsChanged)
	}
	d.route = route
	if g.Warm != nil && route.Answer.JevAnswer != "" {
		go g.Warm(settings.Valid, settings.Jev)
	}
}

// pair is the one to send in place of Codex's, or empty.
func (d *decision) pair() codex.Pair {
	if !d.request.blocking || d.route.Pair == d.request.call.Asked {
		return codex.Pair{}
	}
	return d.route.Pair
}

// withdrawn is the decision to send Codex's own request after all.
func (d *decision) withdrawn(reason string) *decision {
	route := d.route.Fallback(reason)
	if reason == router.ReasonRejected { // the rejected attempt has paid for the answer
		route = route.Again()
	}
	return &decision{request: d.request, task: d.task, session: d.session, step: d.step, route: route}
}

// ended takes in the outcome of an attempt, before Codex hears of it.
func (d *decision) ended(rec *record.Call, sent codex.Pair, reply *codex.Reply) {
	call := d.request.call
	if rec.StepType = d.step.Type; call.Kind != codex.KindPrewarm {
		rec.CallIndex = d.task.NextIndex()
	}
	d.outcome = router.Outcome{
		Time: time.Now(), TaskID: rec.TaskID, Kind: call.Kind, Ran: cmp.Or(sent, call.Asked), Rewritten: sent != codex.Pair{},
		Status: rec.Status, Began: reply.Began, Refusal: reply.Refusal(), Stopped: reply.Stopped(), Usage: rec.Usage,
	}
	if d.request.blocking {
		d.report(rec)
	}
	d.task.AddCall(rec)
}

// complete waits for the answers that the call did not wait for, and adds them to its record.
func (d *decision) complete(rec *record.Call) {
	if !d.request.blocking {
		d.scoring.Wait()
		d.report(rec)
	}
	rec.Alias = d.route.Alias()
}

// report gives the outcome to the session, and the decision to the record.
func (d *decision) report(rec *record.Call) {
	d.route.Describe(rec)
	rec.Switched = d.session.Observe(d.route, d.outcome)
}
