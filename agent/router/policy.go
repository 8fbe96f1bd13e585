package router

import (
	"cmp"
	"context"
	"slices"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
)

// decideAfresh takes a full look at a call, and asks Jev unless something else settles it.
func (s *Session) decideAfresh(ctx context.Context, settings *config.Settings, f *Facts) Decision {
	t := &s.turn
	wait, cancel := context.WithTimeout(ctx, settings.Router.Timeout.Duration)
	defer cancel()
	keepsPair := t.settled && f.inLoop() && settings.Router.Scope == config.ScopeTurn
	frontierReason := s.readTurn(wait, settings, f)

	d, decided := s.withoutJev(settings, f)
	if f.Kind == codex.KindMain {
		t.task.mandated.Store(d.Reason == ReasonMandate || d.Reason == ReasonMandateUnmet)
	}
	t.mandated = t.task.mandated.Load()
	t.settled = settings.Router.Scope == config.ScopeTurn || d.Reason == ReasonUserChoice || d.Reason == ReasonControl
	if decided {
		return d
	}

	options := s.optionsFor(f, frontierReason != "")
	for _, o := range offerOrder(t.lineup, options) {
		d.Eligible = append(d.Eligible, o.label())
		if o.Tier == config.Frontier && o != t.lineup.Baseline {
			d.FrontierReason = frontierReason
		}
	}
	baseline, floor := slices.Index(options, t.lineup.Baseline), 0
	if t.floor != (codex.Pair{}) {
		if floor = indexOf(options, t.floor); floor < 0 {
			floor = baseline
		}
	}
	switch {
	case len(options) < 2:
		d.Reason = ReasonNoAlternative
		if slices.ContainsFunc(t.lineup.Options, func(o Option) bool { return !t.price(o.Pair).Known }) {
			d.Reason = ReasonNoPrice
		}
		return d
	case keepsPair && frontierReason == "" && indexOf(options, s.route) >= 0:
		return d.choose(t.lineup, s.route, record.SourceJev)
	case keepsPair && frontierReason == "":
		return d.Fallback(ReasonNoAlternative)
	case t.floor != codex.Pair{} && floor >= baseline && frontierReason == "":
		return d.continuing(t.lineup, options[floor])
	case t.task.jevDown.Load():
		return d.Fallback(ReasonJevDown)
	case frontierReason == "" && !s.reserveQuestion(&d, f, options):
		return d.Fallback(ReasonBalanceLow)
	}

	request := question(settings, f, t.lineup, options, frontierReason != "")
	d.alias = s.router.askAlias(ctx, request, f.Time, settings.Router.Timeout.Duration)
	choice, err := s.ask(wait, &d, request, f)
	if frontierReason != "" {
		// The grant is good for one answer. Until there is one, the next call asks again.
		t.settled = t.settled && err == nil
		if err == nil && !taskstate.SpendFrontier(s.router.options.Home, f.TaskID) {
			err = jev.Cancelled
		}
	}
	if err != nil {
		return d.Fallback(string(jev.Reason(err)))
	}
	switch pick := readAnswer(choice, options, t.lineup.Baseline, settings.Router.MinProbability); {
	case pick < 0:
		return d.Fallback(ReasonLowProbability)
	case pick < floor:
		return d.continuing(t.lineup, options[floor])
	case d.FrontierReason != "" && options[pick].Tier == config.Frontier:
		// Like a takeover, this one call is verification's remedy, and outside the balance.
		d = d.choose(t.lineup, options[pick].Pair, record.SourceJev)
		d.moved, t.settled = false, false
		return d
	default:
		return d.choose(t.lineup, options[pick].Pair, record.SourceJev)
	}
}

// readTurn gathers the call's details into the turn, and returns why the frontier tier is on offer, if it is.
func (s *Session) readTurn(ctx context.Context, settings *config.Settings, f *Facts) (frontierReason string) {
	t := &s.turn
	if f.ReadDetails != nil {
		f.Details = f.ReadDetails(ctx)
	}
	if f.Kind == codex.KindMain && (t.lineup == nil || f.Step.Type == codex.StepUserTurn) {
		// A turn that no prompt began, such as one of a goal, continues as well.
		n := len(f.Prompts)
		continues := n > 0 && onlyContinues(f.Prompts[n-1]) || n == 0 && f.Step.Type == codex.StepOther
		if t.floor = (codex.Pair{}); continues && (f.HasReplies || s.route != codex.Pair{}) {
			t.floor = cmp.Or(s.route, f.Asked)
		}
	}
	s.shadowCaches.Midway = f.HasReplies
	t.asked, t.catalogue, t.reviewRequired = f.Asked, f.Catalogue, f.ReviewRequired
	if tiers := settings.Router.Tiers; Acts(settings) && !s.router.options.AnyBaseline {
		t.lineup = NewLineup(tiers, Baseline(settings, f.Catalogue), f.Catalogue)
	} else if t.lineup = NewLineup(tiers, f.Asked, f.Catalogue); len(t.lineup.Lighter()) == 0 {
		// For an estimate, a model that is retired or has no lighter stand-in is set against the tiers as they are.
		t.lineup = newLineup(tiers, f.Asked, f.Catalogue, true)
	}
	t.judge = judgePrice(settings, f.Catalogue, t.prices)
	if Acts(settings) {
		concluded := s.router.concluded(f.TaskID)
		t.task.takeover.Store(concluded.Takeover)
		if f.Kind == codex.KindMain {
			frontierReason = concluded.FrontierReason
		}
	}
	t.takeover = t.task.takeover.Load()
	return frontierReason
}

// withoutJev decides a call that the user or verification has given a pair, or that Jev may not hear of.
func (s *Session) withoutJev(settings *config.Settings, f *Facts) (d Decision, decided bool) {
	t := &s.turn
	name, wanted := mandate(f.Prompts, t.lineup)
	d = Decision{Mode: record.ModeBypass, Source: record.SourceBypass, settings: settings}
	if baseline := t.lineup.Baseline.Pair; baseline.Model == "" {
		d.Reason, d.UnmetMandate = ReasonNoCatalogue, name
		return d, true
	} else if f.Asked != baseline {
		d.Source, d.Reason = record.SourceMandate, ReasonUserChoice
		if _, line := codex.SplitSlug(f.Asked.Model); wanted.Model != f.Asked.Model && name != line {
			d.UnmetMandate = name
		}
		return d, true
	}

	d.Baseline, d.Reason = f.Asked, withoutConsent(settings, f.Folders)
	switch {
	case !Acts(settings):
		d.Mode = record.ModeShadow
	case d.Reason != "":
	case inControlGroup(settings, f.SessionID):
		d.Group, d.Reason = record.GroupControl, ReasonControl
	case settings.Router.ControlShare > 0:
		d.Mode, d.Group = record.ModeActive, record.GroupRouted
	default:
		d.Mode = record.ModeActive
	}
	sendsRequest := settings.Router.Send == config.SendRequest
	switch {
	case name != "" && s.admits(wanted, f):
		d.Reason = ReasonMandate
		d = d.choose(t.lineup, wanted, record.SourceMandate)
		if wanted != f.Asked {
			d.mandate = name
		}
		if wanted != f.Asked && wanted.Model == t.lineup.tiers.Frontier.Model {
			d.FrontierReason = ReasonMandate
		}
	case name != "":
		d.Reason, d.UnmetMandate = ReasonMandateUnmet, name
	case f.Kind == codex.KindAgent && t.task.mandated.Load():
		d.Reason = ReasonMandate
	case d.Reason != "":
	case t.takeover:
		d.Reason = ReasonTakeover
		if pair := t.lineup.Takeover().Pair; s.admits(pair, f) {
			d = d.choose(t.lineup, pair, record.SourceTakeover)
		}
	case f.Catalogue == nil:
		d.Reason = ReasonNoCatalogue
	case s.unswitchable:
		d.Reason = ReasonUnswitchable
	case sendsRequest && len(f.request()) > maxRequest:
		d.Reason = ReasonRequestTooLong
	case sendsRequest && privacy.HasSecret(f.Prompts...):
		d.Reason = ReasonSecret
	}
	return d, d.Reason != ""
}

// optionsFor lists the baseline and what else can take the call, from light to heavy.
func (s *Session) optionsFor(f *Facts, frontierOpen bool) []Option {
	t := &s.turn
	return slices.DeleteFunc(slices.Clone(t.lineup.Options), func(o Option) bool {
		gated := o.Tier == config.Frontier && t.lineup.Baseline.Tier != config.Frontier && !frontierOpen
		priced := s.router.options.Probing || t.price(o.Pair).Known && t.price(f.Asked).Known
		return o != t.lineup.Baseline && (gated || !priced || !s.admits(o.Pair, f))
	})
}

// ask puts the question, and pays for it.
func (s *Session) ask(ctx context.Context, d *Decision, request jev.Request, f *Facts) (choice jev.Choice, err error) {
	choice, d.Answer, err = s.router.ask(ctx, request, f.Time)
	if d.Answer.JevAnswer == record.Fresh {
		s.accountOf(d).balances.add(d.Baseline, -s.turn.questionUSD(d.settings, d.Answer.JevInputTokens))
	}
	// One slow answer says little, and the client's breaker deals with a run of them.
	if failure := jev.Reason(err); failure.Outage() && failure != jev.Timeout && failure != jev.CircuitOpen {
		s.turn.task.jevDown.Store(true)
	}
	if err == nil && !slices.Contains(d.Eligible, choice.Label) {
		err = jev.Malformed // a label is looked up, never repaired
	}
	return choice, err
}

// continuing keeps the thread on the option that served its last turn.
func (d Decision) continuing(lineup *Lineup, o Option) Decision {
	if d.Reason = ReasonContinuation; o == lineup.Baseline {
		return d
	}
	return d.choose(lineup, o.Pair, record.SourceJev)
}
