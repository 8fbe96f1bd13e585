package router

import (
	"context"
	"slices"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// maxFailures is how often a rewritten call may fail before Codex's retries go out as Codex made them.
const maxFailures = 3

// Session is the routing state of one thread. It is safe for concurrent use, but
// Observe waits for a Decide that is asking Jev.
type Session struct {
	router *Router

	mu sync.Mutex
	// served took the thread's previous call. route is the same, or in shadow the pair that would have.
	served, route codex.Pair
	rejected      []codex.Pair
	// unswitchable means that upstream cannot read this thread's history on another model.
	unswitchable bool
	size         contextSize
	turn         turn

	last      Decision
	decisions int
	// retrying is the fingerprint of the last call, until that completes.
	retrying uint64
	failures int
	// unsent means that the last call never went upstream, so its retry is the one to record Jev's answer.
	unsent bool
	// stopped is the decision for a call of stoppedTask that upstream stopped, until a call completes.
	stopped     Decision
	stoppedTask string

	active, shadow account
	shadowCaches   cost.Caches
}

// turn is what a session keeps from one prompt to the next.
type turn struct {
	id     string
	task   *task
	prices cost.Table
	speed  cost.Speed
	// output counts the tokens of the turn's replies.
	output int64
	// busy lists the pairs that upstream has no room for.
	busy []codex.Pair
	// floor is the lightest pair that the turn may run on, if its prompt only continues the last.
	floor codex.Pair
	// settled means that the tool loop keeps its pair without another question.
	settled bool

	// These are as the last full look at a call found them.
	asked              codex.Pair
	lineup             *Lineup
	catalogue          codex.Catalogue
	reviewRequired     []string
	judge              cost.Price
	mandated, takeover bool
}

// Decide returns the pair that is to take a call. It waits for at most router.timeout. Each
// attempt at the call must then be given to Observe. A turn's decision stands for as long as
// settings is the same pointer.
func (s *Session) Decide(ctx context.Context, settings *config.Settings, f Facts) Decision {
	if reason := Skip(settings, f.Kind); reason != "" {
		return Bypass(reason)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn.task == nil || s.turn.id != f.TurnID {
		s.turn = turn{id: f.TurnID, task: s.router.task(f.TaskID), prices: s.router.options.Prices()}
	}
	s.turn.speed = cost.SpeedOf(f.Needs.ServiceTier)
	size := s.size.next(f.Needs.Tokens)
	f.Needs.Tokens = int(size.tokens)

	d := s.last.Again()
	retry := f.Fingerprint != 0 && f.Fingerprint == s.retrying && d.settings == settings
	afterStop := Acts(settings) && f.TaskID != "" && s.stoppedTask == f.TaskID && (s.stopped.settings == settings || s.stopped.Pair == codex.Pair{})
	switch {
	case afterStop:
		d = s.stopped.Again()
	case retry && s.unsent:
		d = s.last
	case !retry:
		s.failures = 0
		if s.lastStands(settings, &f) {
			d.Answer = record.Answer{}
			if d.FrontierReason != ReasonMandate {
				d.FrontierReason = ""
			}
		} else {
			d = s.decideAfresh(ctx, settings, &f)
		}
	}
	if afforded := s.afford(d, &f); !afterStop {
		d = afforded
	}
	s.decisions++
	d.size, d.number, d.AfterStop = size, s.decisions, afterStop
	s.last, s.retrying, s.unsent = d, f.Fingerprint, false
	return d
}

// Unsent takes the place of Observe for a call that Codex was told to make again before it went upstream.
func (s *Session) Unsent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent = true
}

// RetriesAStop reports whether upstream has stopped the thread on a pair that Codex did not ask for.
// Its retry must then be decided, since as Codex made it, it would go to another model.
func (s *Session) RetriesAStop() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stoppedTask != "" && s.stopped.Pair != codex.Pair{}
}

// lastStands reports whether a call only goes on with a tool loop, under all that decided its last call.
func (s *Session) lastStands(settings *config.Settings, f *Facts) bool {
	t := &s.turn
	return t.settled && f.inLoop() && s.last.settings == settings && t.asked == f.Asked &&
		t.mandated == t.task.mandated.Load() && t.takeover == t.task.takeover.Load() &&
		(s.last.chosen == codex.Pair{} || s.admits(s.last.chosen, f))
}

func (f *Facts) inLoop() bool { return f.Step.Type == codex.StepTool || f.Step.Type == codex.StepOther }

// admits reports whether pair can take the call.
func (s *Session) admits(pair codex.Pair, f *Facts) bool {
	t := &s.turn
	target, asked := t.catalogue.Find(pair.Model), t.catalogue.Find(f.Asked.Model)
	switch {
	case pair == f.Asked:
		return true
	case target == nil || s.unswitchable || slices.Contains(s.rejected, pair) || slices.Contains(t.busy, pair):
		return false
	case t.lineup.supposed:
		return f.Needs.Tokens <= target.ContextWindow
	}
	// Codex applies the asked model's review policy, so a swap would slip past the administrator's.
	evadesReview := slices.Contains(t.reviewRequired, pair.Model) && !slices.Contains(t.reviewRequired, f.Asked.Model)
	return asked != nil && !evadesReview && target.HasEffort(pair.Effort) && target.Takes(f.Needs, asked)
}

// Observe takes in how an attempt at a call ended, and reports whether the thread switched
// pairs with it. It also wants the calls that were left alone, with a Bypass.
func (s *Session) Observe(d Decision, o Outcome) (switched bool) {
	if o.Kind == codex.KindVerification && o.mayBeBilled() {
		s.router.ChargeJudge(o.TaskID, s.router.judgeCharge(&o))
	}
	if !o.Kind.Loop() && o.Kind != codex.KindCompaction {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settle(&d, &o)
	if !o.Kind.Loop() {
		return false
	}
	switch {
	case o.Stopped:
		s.stopped, s.stoppedTask = d, o.TaskID
	case o.Rewritten && o.Refusal != codex.NotRefused:
		s.reject(o.Ran, o.Refusal)
	case o.Rewritten && (o.Status == record.StatusFailed || o.Status == record.StatusCut || o.Status == record.StatusUnreachable):
		if s.failures++; s.failures >= maxFailures {
			s.last = s.last.Fallback(ReasonUpstreamFailing)
		}
	case o.Status == record.StatusCompleted && d.number == s.decisions:
		s.retrying, s.stoppedTask = 0, ""
	}
	if !o.accepted() {
		return false
	}
	switched = s.served != codex.Pair{} && s.served != o.Ran
	s.served, s.route = o.Ran, o.Ran
	if d.Mode == record.ModeShadow {
		s.route = d.Route()
	}
	return switched
}

// reject stops offering a pair: a busy one for this turn, and any other for good.
func (s *Session) reject(pair codex.Pair, why codex.Refusal) {
	list := &s.rejected
	if why == codex.Busy {
		list = &s.turn.busy
	}
	if !slices.Contains(*list, pair) {
		*list = append(*list, pair)
	}
	s.unswitchable = s.unswitchable || why == codex.ForeignHistory
	s.last = s.last.Fallback(ReasonRejected)
}

// contextSize is the size of a call's input.
type contextSize struct {
	tokens int64
	// estimate is what the call's bytes suggested, which errs on the high side.
	estimate int64
}

// next sizes the call that follows c. Bytes count only for what upstream has not yet counted.
func (c contextSize) next(estimate int) contextSize {
	next := contextSize{estimate: int64(estimate)}
	if next.estimate < c.estimate { // the history was compacted or rolled back
		next.tokens = min(c.tokens, next.estimate)
	} else {
		next.tokens = c.tokens + next.estimate - c.estimate
	}
	return next
}
