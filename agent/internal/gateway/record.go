package gateway

import (
	"cmp"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// record describes the request and the reply. The decision adds its own part.
func (a *attempt) record(r request, status record.Status, took time.Duration) *record.Call {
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
		ResponseID: reply.ID, CallKind: call.Kind, Transport: r.transport, Login: codex.LoginOf(call.Header),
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
