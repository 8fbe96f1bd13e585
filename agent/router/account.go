package router

import (
	"cmp"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// reservedQuestion is more tokens than the longest question to Jev.
const reservedQuestion = 10_000

// reservedOutput is the reply that a call with that context is expected to stay within.
// One real reply in ten is over 850 tokens, and one in a thousand over 8,200.
func reservedOutput(tokens int64) int64 { return min(max(tokens/16, 1000), 8200) }

// reservedGrowth is what a context is expected to gain at most before its next call.
func reservedGrowth(tokens int64) int64 { return min(tokens/2, 32_000) }

// account is one thread's dealings with the balances.
type account struct {
	balances *Balances
	// awayFrom is the baseline that Jev has moved the thread off, until the way back is paid.
	awayFrom codex.Pair
	// warm is the pair of the last call, and input that call's size. seen adds its output, and is 0 if unknown.
	warm        codex.Pair
	input, seen int64
	// judgedTask is the last task in which Jev moved a call.
	judgedTask string
}

func (s *Session) accountOf(d *Decision) *account {
	if d.Mode == record.ModeShadow {
		return &s.shadow
	}
	return &s.active
}

// price is a pair's at the thread's speed.
func (t *turn) price(pair codex.Pair) cost.Price { return t.prices.PriceAt(pair.Model, t.speed) }

// worstCall is the most that a call on pair can cost beyond the baseline's.
func (t *turn) worstCall(pair, baseline codex.Pair, tokens int64) float64 {
	price := t.price(pair)
	return price.Cold(tokens) + max(0, price.Output-t.price(baseline).Output)*float64(reservedOutput(tokens))/1e6
}

// wayBack is the most that the baseline's cold cache can cost a thread of that size.
func (t *turn) wayBack(baseline codex.Pair, tokens int64) float64 {
	return (1 + cost.Margin) * t.price(baseline).Rebuild(tokens+reservedGrowth(tokens))
}

// judgeUSD is what an account reserves for the judge. It supposes that all of the turn's
// output, and that many tokens more, went into its diff.
func (s *Session) judgeUSD(a *account, moreOutput int64) float64 {
	const bytesPerToken, longDiff = 4, 100_000
	t := &s.turn
	if a == &s.shadow && t.task.judgedInShadow.Load() {
		return 0
	}
	return t.judge.Judge(int(min((t.output+moreOutput)*bytesPerToken, longDiff)))
}

// questionUSD prices a version of Jev that has no price as the default one.
func (t *turn) questionUSD(s *config.Settings, tokens *int64) float64 {
	price := t.prices.Price(s.Jev.Expected())
	if !price.Known {
		price = t.prices.Price(config.Default().Jev.Model)
	}
	return price.Cold(*cmp.Or(tokens, new(int64(reservedQuestion))))
}

// judgePrice is that of the judge's model, or of the newest priced one of its line if the catalogue,
// which may be nil, has none. It is zero if nothing is verified.
func judgePrice(s *config.Settings, catalogue codex.Catalogue, prices cost.Table) cost.Price {
	tiers := ResolveTiers(s.Router.Tiers, catalogue)
	if tier := tiers.Named(s.Verify.Tier); tier != nil && s.Verify.Mode != config.ModeOff {
		return prices.Price(cmp.Or(tier.Model, prices.Newest(line(s.Verify.Tier))))
	}
	return cost.Price{}
}

// JudgeCost estimates one run of the judge on a diff of that size. It is zero if nothing is verified.
func JudgeCost(s *config.Settings, catalogue codex.Catalogue, prices cost.Table, diffBytes int) cost.Cost {
	if s.Verify.Mode == config.ModeOff {
		return cost.Cost{}
	}
	price := judgePrice(s, catalogue, prices)
	return price.Request(price.Judge(diffBytes))
}

// judgeCharge is the cost of a call of the judge's, or the estimate if its usage is missing.
func (r *Router) judgeCharge(o *Outcome) float64 {
	price := r.options.Prices().Price(o.Ran.Model)
	if !cost.Known(o.Usage) {
		return price.Judge(0)
	}
	return price.Call(o.Usage).USD
}

// owed is what the thread keeps reserved between calls: the way back, and the judge.
func (s *Session) owed(a *account, baseline codex.Pair, taskID string, now time.Time) reserve {
	r := reserve{baseline: baseline, allowance: s.turn.prices.Price(baseline.Model).Allowance(), at: now}
	if a.awayFrom == baseline {
		r.usd = s.turn.wayBack(baseline, a.input)
	}
	if a.judgedTask == taskID {
		r.task, r.judgeUSD = taskID, s.judgeUSD(a, 0)
	}
	return r
}

// reserveCall reserves all that can follow from running the call on pair, and extraUSD.
func (s *Session) reserveCall(d *Decision, f *Facts, pair codex.Pair, extraUSD float64) bool {
	a, tokens := s.accountOf(d), int64(f.Needs.Tokens)
	r := s.owed(a, d.Baseline, f.TaskID, f.Time)
	r.usd = max(r.usd, s.turn.wayBack(d.Baseline, tokens)) + s.turn.worstCall(pair, d.Baseline, tokens) + extraUSD
	r.task, r.judgeUSD = f.TaskID, s.judgeUSD(a, reservedOutput(tokens))
	if s.router.options.Probing || a.balances.reserve(a, r) {
		return true
	}
	a.balances.freeJudges(d.Baseline, s.router.ended) // this reads the disk, so only when money is short
	return a.balances.reserve(a, r)
}

// reserveQuestion spares Jev a question whose answer could move nothing. It also lets
// the balance go to disk while Jev thinks.
func (s *Session) reserveQuestion(d *Decision, f *Facts, options []Option) bool {
	lightest := options[0].Pair
	if lightest == d.Baseline {
		lightest = options[1].Pair
	}
	return s.reserveCall(d, f, lightest, s.turn.questionUSD(d.settings, nil))
}

// afford withdraws a move that the balance does not cover.
func (s *Session) afford(d Decision, f *Facts) Decision {
	a := s.accountOf(&d)
	switch {
	case !d.moved:
	case !s.reserveCall(&d, f, d.chosen, 0):
		d = d.Fallback(ReasonBalanceLow)
	case a.balances.makeDurable(d.Baseline) != nil:
		d = d.Fallback(ReasonBalanceUnsaved)
	default:
		return d
	}
	if d.Mode != record.ModeBypass {
		a.balances.settle(a, 0, s.owed(a, d.Baseline, f.TaskID, f.Time))
	}
	return d
}

// settle books an attempt that has ended: as it ran, and in shadow also as it would have.
func (s *Session) settle(d *Decision, o *Outcome) {
	input := *cmp.Or(o.Usage.Input, new(cmp.Or(d.size.tokens, s.size.tokens)))
	if o.Kind == codex.KindCompaction {
		s.size = contextSize{}
	} else if d.number > 0 && o.mayBeBilled() {
		s.size = contextSize{input, d.size.estimate}
	}
	if o.Usage.Output != nil {
		s.turn.output += *o.Usage.Output
	}
	actual := *d
	if actual.moved = d.moved && o.Rewritten; d.Mode != record.ModeActive {
		actual.Baseline = codex.Pair{}
	}
	if actual.moved && o.mayBeBilled() {
		s.router.task(o.TaskID).movedFrom.Store(&actual.Baseline)
	}
	s.book(&s.active, &actual, o, input)
	if d.Mode == record.ModeShadow {
		// No judge will run, so shadow pays the estimate, as the report does for each such task.
		if d.moved && d.Lighter && o.mayBeBilled() && !s.router.task(o.TaskID).judgedInShadow.Swap(true) {
			s.shadow.balances.add(d.Baseline, -s.turn.judge.Judge(0))
		}
		would := *o
		would.Ran, would.Usage, would.Unrouted = d.Route(), s.shadowCaches.Run(d.Baseline, d.Route(), o.Time, o.Usage), o.Usage
		s.book(&s.shadow, d, &would, input)
	}
}

// book adds what the baseline would have cost, with the margin, and subtracts the real cost.
func (s *Session) book(a *account, d *Decision, o *Outcome, input int64) {
	t, baseline := &s.turn, cmp.Or(d.Baseline, a.awayFrom)
	returns := o.Ran == a.awayFrom
	var gain float64
	switch {
	case !o.mayBeBilled(), !d.moved && o.Ran != baseline: // a pair that the user or verification chose is left out
	case cost.Known(o.Usage):
		unswitched := o.Usage
		if o.Ran != a.warm {
			unswitched = cost.Unswitched(o.Usage, a.seen)
		}
		baselineUSD := t.price(baseline).Call(unswitched).USD
		if cost.Known(o.Unrouted) {
			baselineUSD = min(baselineUSD, t.price(baseline).Call(o.Unrouted).USD)
		}
		if gain = cost.Margin * baselineUSD; d.moved || returns {
			gain += baselineUSD - t.price(o.Ran).Call(o.Usage).USD
		}
	case d.moved && (o.Ran != a.warm || !d.Lighter): // staying on a lighter model loses nothing
		gain = -t.worstCall(o.Ran, baseline, input)
	case returns:
		gain = -t.wayBack(baseline, a.input)
	}
	if o.mayBeBilled() {
		*a = account{balances: a.balances, input: input, judgedTask: a.judgedTask}
		if d.moved {
			a.awayFrom, a.judgedTask = baseline, o.TaskID
		}
		if cost.Known(o.Usage) {
			a.warm, a.seen = o.Ran, input+*o.Usage.Output
		}
	}
	switch {
	case baseline == codex.Pair{}:
	case d.number > 0 && d.number < s.decisions: // a later call is running on the thread's reserve
		a.balances.add(baseline, gain)
	default:
		a.balances.settle(a, gain, s.owed(a, baseline, o.TaskID, o.Time))
	}
}
