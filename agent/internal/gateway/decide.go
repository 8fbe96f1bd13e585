package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
)

// decision is the router's part in one request.
type decision struct {
	request request // without its body
	session *router.Session
	step    codex.Step

	// route is final once scoring is done, and from the start for a blocking request.
	route   router.Decision
	scoring sync.WaitGroup
}

// decide settles a blocking request. Any other is only scored, beside the real call.
// It keeps nothing of the request's body or history, and recovers from a panic.
func (g *Gateway) decide(r request) *decision {
	meta := r.call.Meta
	g.Tasks.Task(meta.TaskID()) // from now on its reviews count
	d := &decision{request: r, session: g.Router.Session(meta.ThreadID), route: router.Bypass(router.ReasonPanic)}
	d.request.call = r.call.WithoutBody()
	g.safely(func() {
		if r.unread == "" {
			d.step = r.call.Step()
		}
		if r.call.Kind == codex.KindMain && (d.step.Type == codex.StepUserTurn || r.unread != "") { // an unread call may hold one
			g.Tasks.NoteUserMessage(meta.SessionID)
		}
		if reason := skip(r); reason != "" {
			d.route = router.Bypass(reason)
		} else if facts := g.facts(r, d); r.blocking {
			d.ask(facts)
		} else {
			d.scoring.Go(func() { g.safely(func() { d.ask(facts) }) })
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
	call, meta, history := r.call, r.call.Meta, r.call.History
	search := func() (details router.Details) {
		if call.Kind == codex.KindMain {
			details = router.Details{Prompts: history.Prompts(meta.TurnID), PlanMode: history.PlanMode(), HasReplies: history.HasReplies()}
		}
		if len(r.settings.Privacy.Exclude) > 0 {
			details.Folders = history.Folders()
		}
		return details
	}
	if !r.blocking {
		found := search()
		search = func() router.Details { return found }
	}
	return router.Facts{
		Time: r.began, SessionID: cmp.Or(meta.SessionID, meta.ThreadID), TaskID: meta.TaskID(), TurnID: meta.TurnID,
		Fingerprint: call.Fingerprint(), Kind: call.Kind, Asked: call.Chosen(), Step: d.step, Needs: call.Needs(),
		ReadDetails: func(ctx context.Context) router.Details {
			details := search()
			details.Catalogue, details.ReviewRequired = g.Host.Models(ctx, d.request.call)
			return details
		},
	}
}

// ask outlives a hang-up, since Codex's retry will want the decision, but not a change of settings.
func (d *decision) ask(facts router.Facts) {
	settings := d.request.settings
	d.route = d.session.Decide(settings.Valid, &settings.Settings, facts)
	if settings.Valid.Err() != nil {
		d.route = d.route.Fallback(router.ReasonSettingsChanged)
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
	d.scoring.Wait()
	return &decision{request: d.request, session: d.session, step: d.step, route: d.route.Fallback(reason)}
}
