package gateway

import (
	"cmp"
	"context"

	"jevctl/agent/codex"
	"jevctl/agent/internal/task"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/taskstate"
)

// decide settles the call, whose whole history is given. A held call waits for that.
// Any other is only scored, beside the real call.
func (x *exchange) decide(history codex.History) {
	x.join()
	var facts *router.Facts
	x.decision = router.Bypass(router.ReasonPanic)
	x.safely(func() { facts = x.gather(history) })
	route := func() {
		if facts != nil && !x.safely(func() { x.route(facts) }) {
			x.decision = router.Bypass(router.ReasonPanic)
		}
	}
	if x.held {
		route()
	} else if facts != nil {
		x.background.Go(route)
	}
	close(x.known)
}

// gather returns the facts that the call and its thread give, or nil if the router has no part in the call.
func (x *exchange) gather(history codex.History) *router.Facts {
	call := x.call
	x.step = call.Step(history)
	if call.Kind == codex.KindMain && x.step.Type == codex.StepUserTurn {
		x.Tasks.NoteUserMessage(call.Meta.SessionID)
	}
	reason := x.skip()
	if reason == "" && x.held && !call.Spliceable() {
		reason = router.ReasonUnreadable
	}
	if reason != "" {
		x.decision = router.Bypass(reason)
		return nil
	}
	x.fingerprint = call.Fingerprint(history)
	facts := &router.Facts{
		Kind: call.Kind, Asked: call.Chosen(), Step: x.step, Needs: call.Needs(history),
		JevDown: x.task.JevDown.Load(), UnderMandate: call.Kind == codex.KindAgent && x.task.Mandated.Load(),
	}
	if call.Kind == codex.KindMain {
		facts.Prompts = history.Prompts(call.Meta.TurnID)
	}
	if len(x.settings.Privacy.Exclude) > 0 {
		facts.Folders = history.Folders()
	}
	x.thread.Enter(call.Meta.TurnID, facts)
	return facts
}

func (x *exchange) route(facts *router.Facts) {
	if earlier, ok := x.thread.Retry(x.fingerprint, x.settings); ok {
		x.decision, x.answer = earlier.Decision, reused(earlier.Answer)
		return
	}
	settings := &x.settings.Settings
	// The decision outlives a hang-up, since Codex's retry will want it, but not a change of settings.
	ctx, cancel := context.WithTimeout(x.settings.Valid, settings.Router.Timeout.Duration)
	defer cancel()
	facts.Catalogue, facts.ReviewRequired = x.Host.Models(ctx, x.call)
	if x.held {
		x.addVerification(facts)
	}

	decision, question := router.Prepare(settings, facts)
	if question != nil {
		x.askAlias(question.Request)
		response, fresh, err := x.task.Ask(ctx, x.Jev, question.Request)
		x.answer = answerRecord(question.Request, response, fresh)
		decision = question.Resolve(settings, decision, response, err)
	}
	if x.settings.Valid.Err() != nil {
		decision = decision.Fallback(router.ReasonSettingsChanged)
	}
	x.decision = decision

	if facts.Kind == codex.KindMain {
		x.task.Mandated.Store(decision.Reason == router.ReasonMandate || decision.Reason == router.ReasonMandateUnmet)
	}
	runs := cmp.Or(decision.Would, facts.Asked)
	held := runs
	if decision.FrontierReason != "" {
		held = codex.Pair{} // an eligibility is good for one call
	}
	x.thread.Decided(task.Route{Fingerprint: x.fingerprint, Settings: x.settings, Decision: decision, Answer: x.answer}, held)
	if x.held && x.answer.JevChoice != "" && settings.Router.Scope == config.ScopeCall {
		x.askAhead(*facts, runs)
	}
}

// addVerification reads what the Stop hook concluded. Only files in the home count,
// since a sandboxed command can write neither those nor a hook's verdict.
func (x *exchange) addVerification(facts *router.Facts) {
	id := x.call.Meta.TaskID()
	concluded := taskstate.Read(x.Home, id)
	facts.Takeover = concluded.Takeover
	if concluded.FrontierReason != "" && facts.Kind == codex.KindMain && taskstate.SpendFrontier(x.Home, id) {
		facts.FrontierReason = concluded.FrontierReason
	}
}
