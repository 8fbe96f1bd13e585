// Package router decides which model and effort take a call, as a plain function of
// facts and settings. It changes only a call that asks for the baseline pair, and
// every failure leaves the call as Codex made it.
//
// Prepare settles what needs no classifier, and otherwise returns the question for
// Jev. Resolve turns Jev's response into the decision.
package router

import (
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/privacy"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// PolicyVersion names the rules that turn an answer into a route.
func PolicyVersion(s *config.Settings) string { return string(s.Router.Scope) + "-1" }

// Skip returns why no call of that kind needs a look under these settings, or "".
func Skip(s *config.Settings, kind codex.Kind) string {
	switch {
	case !s.Enabled:
		return ReasonOff
	case s.Router.Mode == config.ModeOff:
		return ReasonRouterOff
	case !kind.Loop():
		return ReasonNotRoutable
	case s.Router.Send == config.SendNothing && !Acts(s):
		return ReasonNoConsent
	}
	return ""
}

// Acts reports whether these settings can change a call, which must then wait for its decision.
func Acts(s *config.Settings) bool {
	return s.Enabled && s.Router.Mode == config.ModeActive && s.Jev.Pinned()
}

// Prepare decides the call, unless it returns a question. The decision then goes to Resolve.
func Prepare(s *config.Settings, f *Facts) (Decision, *Question) {
	if reason := Skip(s, f.Kind); reason != "" {
		return Bypass(reason), nil
	}
	tiers := ResolveTiers(s.Router.Tiers, f.Catalogue)
	d := Decision{Mode: record.ModeShadow, Source: record.SourceBypass}
	if Acts(s) {
		var settled bool
		if d, settled = f.commanded(tiers); settled {
			return d, nil
		}
	}
	if d.Reason = f.unaskable(s); d.Reason != "" {
		return d, nil
	}
	options := f.options(tiers)
	for _, o := range options {
		d.Eligible = append(d.Eligible, o.label())
		if o.tier == config.Frontier {
			d.FrontierReason = f.FrontierReason
		}
	}
	midLoop := f.Step.Type == codex.StepTool || f.Step.Type == codex.StepOther
	switch {
	case len(options) < 2:
		d.Reason = ReasonNoAlternative
	case f.JevDown:
		d = d.Fallback(ReasonJevDown)
	case s.Router.Scope == config.ScopeTurn && midLoop && d.FrontierReason == "" &&
		slices.ContainsFunc(options, func(o option) bool { return o.pair == f.Held }):
		d = d.choose(s, f.Held)
	default:
		return d, f.question(s, tiers, options)
	}
	return d, nil
}

// commanded settles an active call whose pair the user or verification has fixed. None of this involves Jev.
func (f *Facts) commanded(tiers config.Tiers) (d Decision, settled bool) {
	name, wanted := mandate(f.Prompts, tiers)
	if tiers.Terra.Model == "" {
		d = Bypass(ReasonNoCatalogue)
		d.UnmetMandate = name
		return d, true
	}
	if f.Asked != PairOf(tiers.Terra) {
		d = Decision{Mode: record.ModeBypass, Source: record.SourceMandate, Reason: ReasonUserChoice}
		if _, line := codex.SplitSlug(f.Asked.Model); wanted.Model != f.Asked.Model && name != line {
			d.UnmetMandate = name
		}
		return d, true
	}
	d = Decision{Mode: record.ModeActive, Source: record.SourceBypass}
	can := func(pair codex.Pair) bool { return pair == f.Asked || !f.Unswitchable && f.admits(pair) }
	switch {
	case name != "" && can(wanted):
		d.Pair, d.Source, d.Reason = wanted, record.SourceMandate, ReasonMandate
		if wanted != f.Asked {
			d.mandate = name
		}
		if wanted.Model == tiers.Frontier.Model {
			d.FrontierReason = ReasonMandate
		}
	case name != "":
		d.Reason, d.UnmetMandate = ReasonMandateUnmet, name
	case f.UnderMandate:
		d.Reason = ReasonMandate
	case f.Takeover:
		if d.Reason = ReasonTakeover; can(PairOf(tiers.Sol)) {
			d.Pair, d.Source = PairOf(tiers.Sol), record.SourceTakeover
		}
	default:
		return d, false
	}
	return d, true
}

// unaskable returns why Jev may not or need not be asked, or "".
func (f *Facts) unaskable(s *config.Settings) string {
	folders := f.Folders
	if len(folders) == 0 {
		folders = []string{""} // unknown
	}
	sendsRequest := s.Router.Send == config.SendRequest
	switch {
	case s.Router.Send == config.SendNothing:
		return ReasonNoConsent
	case slices.ContainsFunc(folders, func(folder string) bool { return privacy.Excluded(s.Privacy.Exclude, folder) }):
		return ReasonExcluded
	case f.Catalogue == nil:
		return ReasonNoCatalogue
	case f.Unswitchable:
		return ReasonUnswitchable
	case sendsRequest && len(strings.Join(f.Prompts, "\n\n")) > maxRequest:
		return ReasonRequestTooLong
	case sendsRequest && privacy.HasSecret(f.Prompts...):
		return ReasonSecret
	}
	return ""
}

// Resolve completes Prepare's decision with Jev's response. The chosen label is looked up, never repaired.
func (q *Question) Resolve(s *config.Settings, d Decision, response jev.Response, err error) Decision {
	if err != nil {
		return d.Fallback(string(jev.Reason(err)))
	}
	choice := Answer(response)
	i := slices.IndexFunc(q.options, func(o option) bool { return o.label() == choice.Label })
	switch {
	case i < 0:
		return d.Fallback(string(jev.Malformed))
	case choice.Tied() || choice.Probability() < s.Router.MinProbability-jev.Epsilon:
		return d.Fallback(ReasonLowProbability)
	}
	return d.choose(s, q.options[i].pair)
}
