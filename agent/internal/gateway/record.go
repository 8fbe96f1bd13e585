package gateway

import (
	"cmp"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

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
	if !rec.Limits.IsZero() {
		x.limits.Store(new(rec.Limits))
	}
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
	case x.reply.Stopped():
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
		CallIndex: x.index, ResponseID: x.reply.ID, CallKind: x.call.Kind, StepType: x.step.Type, Transport: x.transport,
		AskedModel: x.call.Asked.Model, AskedEffort: x.call.Asked.Effort, ActualModel: actual.Model, ActualEffort: actual.Effort,
		Tier:        router.TierOf(x.settings.Router.Tiers, actual.Model),
		ServiceTier: cmp.Or(x.call.ServiceTier, x.reply.ServiceTier), Login: codex.LoginOf(x.call.Header),
		Usage: x.reply.Usage, Limits: x.reply.Limits, InputTransformations: x.reply.InputTransformations,
		LatencyMS: record.Millis(took), Status: status, HTTPStatus: x.reply.Status,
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
