package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/internal/task"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

// decision is the router's part in one request.
type decision struct {
	request request // without its body
	task    *task.Task
	thread  *task.Thread
	step    codex.Step

	// These are final once scoring is done, and from the start for a blocking request.
	route   router.Decision
	answer  record.Answer
	alias   *record.Answer
	scoring sync.WaitGroup
}

// decide settles a blocking request. Any other is only scored, beside the real call.
// It keeps nothing of the request's body or history, and recovers from a panic.
func (g *Gateway) decide(r request) *decision {
	meta := r.call.Meta
	d := &decision{
		request: r.withoutBody(), task: g.Tasks.Task(meta.TaskID()), thread: g.Tasks.Thread(meta.ThreadID),
		route: router.Bypass(router.ReasonPanic),
	}
	var facts *router.Facts
	var fingerprint uint64
	g.safely(func() { facts, fingerprint = g.gather(d, r), r.call.Fingerprint(r.history) })
	route := func() {
		if !g.safely(func() { g.route(d, facts, fingerprint) }) {
			d.route = router.Bypass(router.ReasonPanic)
		}
	}
	if facts != nil && r.blocking {
		route()
	} else if facts != nil {
		d.scoring.Go(route)
	}
	return d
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
	answer := d.answer
	if reason == router.ReasonRejected { // the rejected attempt has paid for it
		answer = reused(answer)
	}
	return &decision{request: d.request, task: d.task, thread: d.thread, step: d.step, route: d.route.Fallback(reason), answer: answer}
}

// ended takes in the outcome of an attempt, before Codex hears of it. The thread's pair changes only once upstream has taken the call.
func (d *decision) ended(rec *record.Call, sent codex.Pair, reply *codex.Reply) {
	call, changed := d.request.call, sent != (codex.Pair{})
	if rec.StepType = d.step.Type; call.Kind != codex.KindPrewarm {
		rec.CallIndex = d.task.NextIndex()
	}
	if d.request.blocking {
		d.describe(rec)
	}
	switch {
	case reply.Stopped():
	case changed && reply.Rejected():
		d.thread.Reject(sent, reply.Refusal())
	case changed && (rec.Status == record.StatusFailed || rec.Status == record.StatusCut || rec.Status == record.StatusUnreachable):
		d.thread.Failed()
	case rec.Status == record.StatusCompleted && call.Kind.Loop():
		d.thread.Completed()
	}
	if accepted := rec.Status == record.StatusCompleted || reply.Began; accepted && call.Kind.Loop() {
		rec.Switched = d.thread.Served(cmp.Or(sent, call.Asked))
	}
	d.task.AddCall(rec)
}

// complete waits for the answers that the call did not wait for, and adds them to its record.
func (d *decision) complete(rec *record.Call) {
	d.scoring.Wait()
	d.describe(rec)
	rec.Alias = d.alias
}

func (d *decision) describe(rec *record.Call) {
	route, settings := d.route, d.request.settings
	rec.Mode, rec.RouteSource, rec.FallbackReason, rec.Answer = route.Mode, route.Source, route.Reason, d.answer
	rec.EligiblePairs, rec.FrontierReason, rec.UnmetMandate = route.Eligible, route.FrontierReason, route.UnmetMandate
	if route.Mode != record.ModeBypass {
		rec.PolicyVersion, rec.QuestionSchemaVersion = router.PolicyVersion(&settings.Settings), router.QuestionVersion
		rec.JevRequestedVersion = settings.Jev.Model
	}
}

// skip is router.Skip, which cannot tell a broken settings file from the kill switch.
func skip(r request) string {
	switch {
	case errors.Is(r.settings.Problem, config.ErrSaving):
		return router.ReasonSettingsChanged
	case r.settings.Problem != nil:
		return router.ReasonBadConfig
	}
	return router.Skip(&r.settings.Settings, r.call.Kind)
}

// gather returns the facts that the call and its thread give, or nil if the router has no part in the call.
func (g *Gateway) gather(d *decision, r request) *router.Facts {
	call := r.call
	if r.unread == "" {
		d.step = call.Step(r.history)
	}
	if call.Kind == codex.KindMain && (d.step.Type == codex.StepUserTurn || r.unread != "") { // an unread call may hold one
		g.Tasks.NoteUserMessage(call.Meta.SessionID)
	}
	reason := cmp.Or(skip(r), r.unread)
	if reason == "" && r.blocking && !call.Spliceable() {
		reason = router.ReasonUnreadable
	}
	if reason != "" {
		d.route = router.Bypass(reason)
		return nil
	}
	facts := &router.Facts{
		Kind: call.Kind, Asked: call.Chosen(), Step: d.step, Needs: call.Needs(r.history),
		JevDown: d.task.JevDown.Load(), UnderMandate: call.Kind == codex.KindAgent && d.task.Mandated.Load(),
	}
	if call.Kind == codex.KindMain {
		facts.Prompts = r.history.Prompts(call.Meta.TurnID)
	}
	if len(r.settings.Privacy.Exclude) > 0 {
		facts.Folders = r.history.Folders()
	}
	d.thread.Enter(call.Meta.TurnID, facts)
	return facts
}

func (g *Gateway) route(d *decision, facts *router.Facts, fingerprint uint64) {
	snapshot := d.request.settings
	if earlier, ok := d.thread.Retry(fingerprint, snapshot); ok {
		d.route, d.answer = earlier.Decision, reused(earlier.Answer)
		return
	}
	settings := &snapshot.Settings
	// The decision outlives a hang-up, since Codex's retry will want it, but not a change of settings.
	ctx, cancel := context.WithTimeout(snapshot.Valid, settings.Router.Timeout.Duration)
	defer cancel()
	facts.Catalogue, facts.ReviewRequired = g.Host.Models(ctx, d.request.call)
	if d.request.blocking {
		g.addVerification(d.request.call.Meta.TaskID(), facts)
	}

	route, question := router.Prepare(settings, facts)
	if question != nil {
		g.askAlias(d, question.Request)
		response, fresh, err := d.task.Ask(ctx, g.Jev, question.Request)
		d.answer = answerRecord(question.Request, response, fresh)
		route = question.Resolve(settings, route, response, err)
	}
	if snapshot.Valid.Err() != nil {
		route = route.Fallback(router.ReasonSettingsChanged)
	}
	d.route = route

	if facts.Kind == codex.KindMain {
		d.task.Mandated.Store(route.Reason == router.ReasonMandate || route.Reason == router.ReasonMandateUnmet)
	}
	turnPair := cmp.Or(route.Would, facts.Asked)
	if route.FrontierReason != "" {
		turnPair = codex.Pair{} // an eligibility is good for one call
	}
	d.thread.Decided(task.Route{Fingerprint: fingerprint, Settings: snapshot, Decision: route, Answer: d.answer}, turnPair)
}

// addVerification reads what the Stop hook concluded. Only files in the home count,
// since a sandboxed command can write neither those nor a hook's verdict.
func (g *Gateway) addVerification(id string, facts *router.Facts) {
	concluded := taskstate.Read(g.Home, id)
	facts.Takeover = concluded.Takeover
	if concluded.FrontierReason != "" && facts.Kind == codex.KindMain && taskstate.SpendFrontier(g.Home, id) {
		facts.FrontierReason = concluded.FrontierReason
	}
}

// askAlias scores the same question on jev.shadow_model. The call does not wait for it, but its record does.
func (g *Gateway) askAlias(d *decision, question jev.Request) {
	if question.Service.ShadowModel == "" {
		return
	}
	question.Service.Model, question.Service.ExpectedModel = question.Service.ShadowModel, ""
	d.scoring.Go(func() {
		ctx, cancel := context.WithTimeout(d.request.settings.Valid, d.request.settings.Router.Timeout.Duration)
		defer cancel()
		g.safely(func() {
			response, fresh, _ := d.task.Ask(ctx, g.Jev, question)
			d.alias = new(answerRecord(question, response, fresh))
		})
	})
}

func answerRecord(request jev.Request, response jev.Response, fresh bool) record.Answer {
	answer := record.Answer{JevRequestedVersion: request.Service.Model, JevResolvedVersion: response.Model}
	if choice := router.Answer(response); choice.Label != "" {
		answer.JevChoice, answer.Probability, answer.Confidence = choice.Label, new(choice.Probability()), new(choice.Confidence)
	}
	if !fresh {
		return reused(answer)
	}
	if response.Use.JevLatencyMS != nil || answer.JevChoice != "" { // otherwise no request was sent
		answer.JevAnswer, answer.JevUse = record.Fresh, response.Use
	}
	return answer
}

// reused is an answer on a record that did not pay for it.
func reused(answer record.Answer) record.Answer {
	answer.JevAnswer, answer.JevUse = "", record.JevUse{}
	if answer.JevChoice != "" {
		answer.JevAnswer = record.Reused
	}
	return answer
}
