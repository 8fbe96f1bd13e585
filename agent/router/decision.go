package router

import (
	"cmp"

	"jevctl/agent/codex"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// policyVersion, after the scope, names the rules that turn an answer into a route.
const policyVersion = "-2"

// Decision is the pair that takes a call, and why.
type Decision struct {
	// Pair is empty when the call goes as Codex made it.
	Pair codex.Pair
	// Baseline is empty when the call is not one that could be routed.
	Baseline codex.Pair
	Mode     record.Mode
	Source   record.Source
	Reason   string
	Group    record.Group
	// Lighter means that the call runs, or in shadow would run, on a lighter model than the baseline.
	Lighter bool
	// Eligible holds the labels that Jev was offered.
	Eligible       []string
	FrontierReason string
	UnmetMandate   string
	// AfterStop means that the call retries one that upstream stopped, so no other model may take it.
	AfterStop bool
	// Answer has a JevUse only on the one call that paid for it.
	Answer record.Answer

	settings *config.Settings
	chosen   codex.Pair // Pair, or what it would be but for shadow
	moved    bool       // Jev chose another pair than the baseline, at the balance's expense
	mandate  string     // what the user asked for by name, if only Pair honours it
	alias    func() *record.Answer
	size     contextSize
	number   int // counts the thread's decisions
}

// Bypass is the decision to leave a call alone.
func Bypass(reason string) Decision {
	return Decision{Mode: record.ModeBypass, Source: record.SourceBypass, Reason: reason}
}

// Route is the pair that an active router runs, or in shadow would run.
func (d *Decision) Route() codex.Pair { return cmp.Or(d.chosen, d.Baseline) }

// Fallback withdraws the decision's pair.
func (d Decision) Fallback(reason string) Decision {
	if d.Mode == record.ModeActive || d.Pair != (codex.Pair{}) {
		d.Source = record.SourceFallback
	}
	d.Pair, d.chosen, d.moved, d.Lighter, d.Reason = codex.Pair{}, codex.Pair{}, false, false, reason
	d.UnmetMandate = cmp.Or(d.mandate, d.UnmetMandate)
	return d
}

// Again is the decision for another attempt at the same call, which does not pay for its answer.
func (d Decision) Again() Decision {
	d.Answer, d.alias = reused(d.Answer), nil
	return d
}

func (d Decision) choose(lineup *Lineup, pair codex.Pair, source record.Source) Decision {
	d.chosen, d.moved = pair, source == record.SourceJev && pair != d.Baseline
	d.Lighter = lineup.isLighter(pair.Model)
	switch {
	case d.Mode != record.ModeShadow:
		d.Pair, d.Source = pair, source
	case d.Reason == "" && d.settings.Jev.Pinned():
		d.Reason = ReasonShadow
	case d.Reason == "":
		d.Reason = ReasonUnpinned
	}
	return d
}

// Describe fills in the routing fields of a call's record, but for Alias.
func (d *Decision) Describe(rec *record.Call) {
	rec.Mode, rec.RouteSource, rec.FallbackReason, rec.Answer = d.Mode, d.Source, d.Reason, d.Answer
	rec.BaselineModel, rec.BaselineEffort, rec.Group, rec.Lighter = d.Baseline.Model, d.Baseline.Effort, d.Group, d.Lighter
	rec.EligiblePairs, rec.FrontierReason = d.Eligible, d.FrontierReason
	if d.Mode == record.ModeShadow {
		rec.WouldModel, rec.WouldEffort = d.Route().Model, d.Route().Effort
	} else {
		rec.UnmetMandate = d.UnmetMandate
	}
	if d.Mode != record.ModeBypass {
		rec.PolicyVersion, rec.QuestionSchemaVersion = string(d.settings.Router.Scope)+policyVersion, QuestionVersion
		rec.JevRequestedVersion = d.settings.Jev.Model
	}
}

// Alias waits for what jev.shadow_model says to the call's question. It is nil if that was not asked.
func (d *Decision) Alias() *record.Answer {
	if d.alias == nil {
		return nil
	}
	return d.alias()
}

// Why a call did not run on Jev's choice, besides each jev.Failure.
const (
	ReasonOff             = "off"
	ReasonBadConfig       = "config_invalid"
	ReasonRouterOff       = "router_off"
	ReasonNotRoutable     = "not_routable"
	ReasonUnreadable      = "unreadable"
	ReasonTooLarge        = "too_large"
	ReasonMemoryFull      = "memory_full"
	ReasonHistoryUnknown  = "history_unknown"
	ReasonUserChoice      = "user_choice"
	ReasonMandate         = "mandate"
	ReasonMandateUnmet    = "mandate_unmet"
	ReasonTakeover        = "takeover"
	ReasonNoConsent       = "no_consent"
	ReasonExcluded        = "excluded_folder"
	ReasonRequestTooLong  = "request_too_long"
	ReasonSecret          = "possible_secret"
	ReasonNoCatalogue     = "no_catalogue"
	ReasonNoAlternative   = "no_alternative"
	ReasonUnswitchable    = "unswitchable"
	ReasonJevDown         = "jev_down"
	ReasonLowProbability  = "low_probability"
	ReasonContinuation    = "continuation"
	ReasonBalanceLow      = "balance_low"
	ReasonBalanceUnsaved  = "balance_unsaved"
	ReasonNoPrice         = "no_price"
	ReasonControl         = "control_group"
	ReasonShadow          = "shadow"
	ReasonUnpinned        = "unpinned_jev"
	ReasonSettingsChanged = "settings_changed"
	ReasonRejected        = "upstream_rejected"
	ReasonUpstreamFailing = "upstream_failing"
	ReasonPanic           = "internal_error"
)
