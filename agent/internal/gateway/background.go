package gateway

import (
	"context"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
)

// aheadFrom is the call of a turn from which the router asks ahead. Most turns end sooner.
const aheadFrom = 5

// askAlias scores the same question on jev.shadow_model.
func (x *exchange) askAlias(request jev.Request) {
	if request.Service.ShadowModel == "" {
		return
	}
	request.Service.Model, request.Service.ExpectedModel = request.Service.ShadowModel, ""
	x.inBackground(func(ctx context.Context) {
		response, fresh, _ := x.task.Ask(ctx, x.Jev, request)
		x.alias = new(answerRecord(request, response, fresh))
	})
}

// askAhead hides Jev's latency behind the model's. A tool loop keeps ending in the same
// few ways, but each is a new question under another pair or a larger context. So those
// questions are asked while this call runs, and the next finds its answer waiting.
func (x *exchange) askAhead(next router.Facts, runs codex.Pair) {
	calls, seen := x.thread.Results()
	if calls < aheadFrom {
		return
	}
	next.Current, next.FrontierReason = runs, ""
	var mu sync.Mutex
	for _, result := range next.Step.Result.Likely(seen) {
		facts := next
		facts.Step = codex.Step{Type: codex.StepTool, Result: result}
		x.inBackground(func(ctx context.Context) {
			_, question := router.Prepare(&x.settings.Settings, &facts)
			if question == nil {
				return
			}
			if response, fresh, _ := x.task.Ask(ctx, x.Jev, question.Request); fresh && response.Use.JevLatencyMS != nil {
				mu.Lock()
				defer mu.Unlock()
				x.ahead = append(x.ahead, response.Use)
			}
		})
	}
}

// inBackground runs a question that the call does not wait for, but its record does.
func (x *exchange) inBackground(ask func(context.Context)) {
	x.background.Go(func() {
		ctx, cancel := context.WithTimeout(x.settings.Valid, x.settings.Router.Timeout.Duration)
		defer cancel()
		x.safely(func() { ask(ctx) })
	})
}
