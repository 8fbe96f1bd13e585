package replay

import (
	"cmp"
	"context"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// storedCall is all that the router needs of a call. It keeps none of the thread's history,
// so that the calls of all threads fit in memory, to be routed in the order in which they ran.
type storedCall struct {
	// turn holds the facts that the calls of a tool loop share.
	turn       *router.Facts
	time       time.Time
	kind       codex.Kind
	step       codex.Step
	needs      codex.Needs
	usage      record.Usage
	patchBytes int
	endsTurn   bool
}

// storedThread is a thread's calls, in order.
type storedThread []*storedCall

// routable reports whether a call would pass through the agent and share the work's prompt cache.
func routable(call *rollout.Call) bool {
	return (call.Provider == "" || call.Provider == "openai") && (call.Kind.Loop() || call.Kind == codex.KindCompaction)
}

func (t storedThread) with(call *rollout.Call) storedThread {
	c := &storedCall{
		time: call.Time, kind: call.Kind, step: call.History.Step(), needs: call.History.Needs(),
		usage: call.Usage, patchBytes: call.PatchBytes, endsTurn: true,
	}
	if call.Usage.Input != nil {
		c.needs.Tokens = int(*call.Usage.Input)
	}
	if len(t) > 0 {
		last := t[len(t)-1]
		if c.time.Before(last.time) { // the clock was set back
			c.time = last.time
		}
		last.endsTurn = last.turn.TurnID != call.TurnID
		if !last.endsTurn && c.step.Type == codex.StepTool && last.turn.Asked == call.Asked {
			c.turn = last.turn
		}
	}
	if c.turn == nil {
		c.turn = turnOf(call)
	}
	return append(t, c)
}

// turnOf copies its strings, each of which would otherwise keep a whole line of the file in memory.
func turnOf(call *rollout.Call) *router.Facts {
	t := &router.Facts{
		SessionID: strings.Clone(call.ThreadID), TaskID: call.ThreadID + "/" + call.TurnID, TurnID: strings.Clone(call.TurnID),
		Asked: codex.Pair{Model: strings.Clone(call.Asked.Model), Effort: strings.Clone(call.Asked.Effort)},
		Details: router.Details{
			PlanMode: call.PlanMode, HasReplies: call.History.HasReplies(), Folders: append(call.History.Folders(), call.Folders...),
		},
	}
	if call.Kind == codex.KindMain {
		t.Prompts = call.History.Prompts(call.TurnID)
	}
	return t
}

// simulate routes the calls and fills in p. Their cost, with caches that are kept for cacheLife, is p.CacheKept.
func (e *Estimator) simulate(ctx context.Context, p *Policy, settings *config.Settings, prices cost.Table, cacheLife time.Duration, calls []*storedCall) error {
	live := router.New(router.Options{Jev: e, Prices: func() cost.Table { return prices }, AnyBaseline: true})
	*p = Policy{Scope: settings.Router.Scope, Pairs: map[string]int{}, Reasons: map[string]int{}}
	threads := map[string]*simulatedThread{}
	var behindUSD float64
	for _, c := range calls {
		if err := cmp.Or(ctx.Err(), e.failure(false)); err != nil {
			return err
		}
		facts := *c.turn
		facts.Time, facts.Kind, facts.Step, facts.Needs, facts.Catalogue = c.time, c.kind, c.step, c.needs, e.catalogue
		if threads[facts.SessionID] == nil {
			threads[facts.SessionID] = &simulatedThread{caches: cost.Caches{KeptFor: cacheLife, Midway: facts.HasReplies}}
		}
		thread, session := threads[facts.SessionID], live.Session(facts.SessionID)

		// This stands where the gateway does, and tells the router what upstream would have reported.
		decision := session.Decide(ctx, settings, facts)
		ran := cmp.Or(decision.Route(), facts.Asked)
		moved, usage := ran != facts.Asked, thread.caches.Run(facts.Asked, ran, c.time, c.usage)
		outcome := router.Outcome{
			Time: c.time, TaskID: facts.TaskID, Kind: c.kind, Ran: ran, Rewritten: moved, Status: record.StatusCompleted, Usage: usage, Unrouted: c.usage,
		}
		if switched := session.Observe(decision, outcome); switched && (moved || thread.moved) {
			p.Switches++
		}

		thread.moved, thread.lighter, thread.patchBytes = moved, thread.lighter || decision.Lighter, thread.patchBytes+c.patchBytes
		var judge cost.Cost
		if c.endsTurn {
			if thread.lighter && thread.patchBytes > 0 {
				judge = router.JudgeCost(settings, e.catalogue, prices, thread.patchBytes)
			}
			live.ChargeJudge(facts.TaskID, judge.USD)
			thread.lighter, thread.patchBytes = false, 0
		}

		paidUSD := p.add(ran, decision.Reason, prices.Call(ran.Model, usage), prices.Jev(settings.Jev.Expected(), decision.Answer.JevUse), judge)
		// As in the balance, a model that a prompt asked for is left out, and so is the way back from it.
		mandated := moved && decision.Source == record.SourceMandate
		if !mandated && (moved || !thread.mandated) {
			behindUSD += paidUSD - prices.Call(facts.Asked.Model, c.usage).USD
		}
		thread.mandated, p.MostBehindUSD = mandated, max(p.MostBehindUSD, behindUSD)
	}
	return nil
}

type simulatedThread struct {
	caches cost.Caches
	// moved means that the last call did not run as Codex asked, and mandated that a prompt was the cause.
	moved, mandated bool
	// These two are of the running turn. The judge runs if a lighter model worked on one that edited files.
	lighter    bool
	patchBytes int
}

// add counts a call, and returns all that it cost.
func (p *Policy) add(ran codex.Pair, reason string, call, jev, judge cost.Cost) (usd float64) {
	p.Jev.Add(jev)
	p.Judge.Add(judge)
	for _, part := range []cost.Cost{jev, call, judge} {
		p.CacheKept.Add(part)
	}
	p.Pairs[ran.String()]++
	if reason != "" {
		p.Reasons[reason]++
	}
	return call.USD + jev.USD + judge.USD
}
