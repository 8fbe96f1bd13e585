package router

import (
	"cmp"

	"jevctl/agent/codex"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// Decision is the pair that takes a call, and why.
type Decision struct {
	// Pair is empty when the call goes as Codex made it.
	Pair codex.Pair
	// Would is the pair that an active router would have run, which a shadow does not.
	Would  codex.Pair
	Mode   record.Mode
	Source record.Source
	Reason string
	// Eligible holds the labels that Jev was offered.
	Eligible       []string
	FrontierReason string
	UnmetMandate   string

	mandate string // what the user asked for by name, if only Pair honours it
}

// Bypass is the decision to leave a call alone.
func Bypass(reason string) Decision {
	return Decision{Mode: record.ModeBypass, Source: record.SourceBypass, Reason: reason}
}

// Fallback withdraws the decision's pair.
func (d Decision) Fallback(reason string) Decision {
	d.Pair, d.Would, d.Reason = codex.Pair{}, codex.Pair{}, reason
	d.UnmetMandate = cmp.Or(d.mandate, d.UnmetMandate)
	if d.Mode == record.ModeActive {
		d.Source = record.SourceFallback
	}
	return d
}

func (d Decision) choose(s *config.Settings, pair codex.Pair) Decision {
	d.Would = pair
	switch {
	case d.Mode == record.ModeActive:
		d.Pair, d.Source = pair, record.SourceJev
	case s.Jev.Pinned():
		d.Reason = ReasonShadow
	default:
		d.Reason = ReasonUnpinned
	}
	return d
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
	ReasonNoPrice         = "no_price"
	ReasonControl         = "control_group"
	ReasonShadow          = "shadow"
	ReasonUnpinned        = "unpinned_jev"
	ReasonSettingsChanged = "settings_changed"
	ReasonRejected        = "upstream_rejected"
	ReasonUpstreamFailing = "upstream_failing"
	ReasonPanic           = "internal_error"
)
