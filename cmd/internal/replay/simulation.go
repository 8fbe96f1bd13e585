package replay

import (
	"cmp"
	"context"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// simulation stands where the gateway does: it has a router decide each call, and tells it
// what upstream would have reported.
type simulation struct {
	router    *router.Router
	settings  *config.Settings
	catalogue codex.Catalogue
	prices    cost.Table
	cacheLife time.Duration
	threads   map[string]*simulatedThread

	// total includes jev and judge.
	total, jev, judge          cost.Cost
	baselineUSD, mostBehindUSD float64
	switches                   int
	pairs, reasons             map[string]int
}

type simulatedThread struct {
	caches cost.Caches
	// moved means that the last call did not run as asked.
	moved bool
	// These two are of the running turn, and decide whether the judge runs.
	lighter    bool
	patchBytes int
}

func (e *Estimator) simulate(ctx context.Context, settings *config.Settings, prices cost.Table, cacheLife time.Duration, calls []*storedCall) (*simulation, error) {
	s := &simulation{
		router:   router.New(router.Options{Jev: e.answers, Prices: func() cost.Table { return prices }, AnyBaseline: true}),
		settings: settings, catalogue: e.catalogue, prices: prices, cacheLife: cacheLife,
		threads: map[string]*simulatedThread{}, pairs: map[string]int{}, reasons: map[string]int{},
	}
	for _, call := range calls {
		if err := cmp.Or(ctx.Err(), e.answers.failure(false)); err != nil {
			return nil, err
		}
		s.route(ctx, call)
	}
	return s, nil
}

func (s *simulation) route(ctx context.Context, c *storedCall) {
	turn, thread, session := c.turn, s.thread(c), s.router.Session(c.turn.threadID)
	facts := router.Facts{
		Time: c.time, SessionID: turn.threadID, TaskID: turn.threadID + "/" + turn.id, TurnID: turn.id,
		Kind: c.kind, Asked: turn.asked, Step: c.step, Needs: c.needs, Details: turn.details,
	}
	facts.Catalogue = s.catalogue
	decision := session.Decide(ctx, s.settings, facts)
	ran := cmp.Or(decision.Route(), turn.asked)
	moved := ran != turn.asked

	usage := thread.caches.Run(turn.asked, ran, c.time, c.usage)
	switched := session.Observe(decision, router.Outcome{
		Time: c.time, TaskID: facts.TaskID, Kind: c.kind, Ran: ran, Rewritten: moved, Status: record.StatusCompleted, Usage: usage,
	})
	if switched && (moved || thread.moved) {
		s.switches++
	}
	thread.moved, thread.lighter, thread.patchBytes = moved, thread.lighter || decision.Lighter, thread.patchBytes+c.patchBytes

	jev := s.prices.Jev(s.settings.Jev.Expected(), decision.Answer.JevUse)
	s.jev.Add(jev)
	s.total.Add(jev)
	s.total.Add(s.prices.Call(ran.Model, usage))
	if c.endsTurn {
		s.verify(thread, facts.TaskID)
	}
	s.baselineUSD += s.prices.Call(turn.asked.Model, c.usage).USD
	s.mostBehindUSD = max(s.mostBehindUSD, s.total.USD-s.baselineUSD)
	s.pairs[ran.String()]++
	if decision.Reason != "" {
		s.reasons[decision.Reason]++
	}
}

func (s *simulation) thread(c *storedCall) *simulatedThread {
	thread := s.threads[c.turn.threadID]
	if thread == nil {
		thread = &simulatedThread{caches: cost.Caches{KeptFor: s.cacheLife, Midway: c.turn.details.HasReplies}}
		s.threads[c.turn.threadID] = thread
	}
	return thread
}

// verify pays for one run of the judge if a lighter model worked on a turn that edited files.
func (s *simulation) verify(thread *simulatedThread, taskID string) {
	var judge cost.Cost
	if thread.lighter && thread.patchBytes > 0 {
		judge = router.JudgeCost(s.settings, s.catalogue, s.prices, thread.patchBytes)
	}
	s.router.ChargeJudge(taskID, judge.USD)
	s.judge.Add(judge)
	s.total.Add(judge)
	thread.lighter, thread.patchBytes = false, 0
}
