package installer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/proof"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

// replacedDefault is a root key of Codex's config that the first release's `router enable` gave a value.
type replacedDefault struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Earlier is the value before, as it was spelled, or empty if there was none.
	Earlier string `json:"earlier,omitempty"`
}

// controlShare is the share of threads that a newly enabled router leaves alone, for comparison.
const controlShare = 0.1

// EnableRouter plans active routing from the pair that Codex runs by default. It never edits
// Codex's config. Run again, it follows a new default and replaces outdated tier models.
func EnableRouter(ctx context.Context, h home.Home) (*plan.Plan, error) {
	r, err := requireReceipt(h)
	settings, unusable := config.Load(h.Config())
	if err := cmp.Or(err, unusable, router.RequireConsent(&settings)); err != nil {
		return nil, err
	}
	setup, lineup, err := DefaultLineup(ctx, h, &settings)
	if err != nil {
		return nil, err
	}
	if settings.Router.Scope == config.ScopeCall {
		if err := RequireProof(ctx, h, lineup); err != nil {
			return nil, err
		}
	}
	changes := append(tierChanges(settings.Router.Tiers, setup.Settings.Router.Tiers),
		textSetting("router.mode", config.ModeActive), textSetting("router.baseline", lineup.Baseline.Pair.String()))
	if _, own, _ := readAs(h.Config(), tomledit.Parse); own.Get("router", "control_share") == nil { // it has just been loaded
		changes = append(changes, Setting{"router.control_share", fmt.Sprint(controlShare)})
		setup.Settings.Router.ControlShare = controlShare
	}
	p := &plan.Plan{}
	SetSettings(p, h, changes...)
	explainRouting(ctx, p, h, setup, lineup)
	if len(r.Defaults) > 0 {
		p.Notef("An earlier jevctl replaced your default model in Codex. To have it back, and route from it, " +
			"run `jevctl router disable` and then `jevctl router enable`.")
	}
	return p, nil
}

// DefaultLineup returns what `router enable` would route, and the setup with the tiers that it would write.
func DefaultLineup(ctx context.Context, h home.Home, settings *config.Settings) (router.Setup, *router.Lineup, error) {
	catalogue, err := Catalogue(ctx, h)
	if err != nil {
		return router.Setup{}, nil, hint.With(err, "install Codex, or run `jevctl doctor`")
	}
	setup, err := router.ReadSetup(h, settings, catalogue)
	if err != nil {
		return setup, nil, err
	}
	setup = setup.Updated()
	lineup, err := setup.Lineup(setup.Default())
	return setup, lineup, err
}

func explainRouting(ctx context.Context, p *plan.Plan, h home.Home, setup router.Setup, lineup *router.Lineup) {
	settings, baseline := setup.Settings, lineup.Baseline.Pair
	p.Notef("Jev may route %s. Codex keeps that default, and any other model or effort that you pick goes through as asked.", lineup)
	price := setup.Prices.Price(baseline.Model)
	assumed := ""
	if from := price.AssumedFrom; from != "" {
		assumed = fmt.Sprintf(" (assuming that it costs what %s does)", from)
	}
	p.Notef("Switching can lose at most %s plus %.0f%% of what %s would have cost, at list prices%s and for equal tokens.",
		cost.Dollars(price.Allowance()), 100*cost.Margin, baseline.Model, assumed)
	if share := settings.Router.ControlShare; share > 0 {
		p.Notef("%.3g%% of threads are not routed, so that `jevctl report` can compare. router.control_share sets that.", 100*share)
	}
	if settings.Router.Send == config.SendFacts {
		p.Notef("%s We recommend `jevctl config set router.send request`, which also sends what you type.", router.FactsAreBlind)
	}
	if v := settings.Verify; v.Mode != config.ModeOff {
		p.Notef("Each task in which a lighter model changes files is verified: your project's checks run, and a judge on the %s tier reads the diff "+
			"(twice for a sensitive change), at your cost. A failure is corrected and verified again, up to %d verifications, with at most %s for each run of the checks or the judge. "+
			"`jevctl config set verify.mode off` stops that.", v.Tier, v.MaxCycles+2, v.Timeout)
		if err := CheckHooks(ctx, h); err != nil {
			p.Notef("No task is verified yet: %v. Next: %s.", err, hint.Next(err))
		}
	}
}

// RequireProof returns nil if `router probe` passed for this Codex and this lineup.
func RequireProof(ctx context.Context, h home.Home, lineup *router.Lineup) error {
	version, err := usercodex.Find(h).Version(ctx)
	if err != nil {
		return hint.With(err, "install Codex, or run `jevctl doctor`")
	}
	var pairs []string
	for _, option := range lineup.Options {
		pairs = append(pairs, option.Pair.String())
	}
	return proof.Require(h, version, lineup.Baseline.Pair.String(), pairs)
}

// DisableRouter plans the undoing of EnableRouter. The router goes on in shadow.
func DisableRouter(h home.Home) (*plan.Plan, error) {
	r, err := requireReceipt(h)
	settings, unusable := config.Load(h.Config())
	if err := cmp.Or(err, unusable); err != nil {
		return nil, err
	}
	p := &plan.Plan{}
	if settings.Router.Mode == config.ModeActive {
		SetSettings(p, h, textSetting("router.mode", config.ModeShadow))
	}
	if len(r.Defaults) > 0 {
		editConfig(p, h, r.restoreDefaults)
		r.Defaults = nil
		writeJSON(p, receiptPath(h), r)
	}
	return p, nil
}

// restoreDefaults gives back the default that the first release replaced, unless the user
// has since picked a pair of their own, of which half may happen to equal ours.
func (r receipt) restoreDefaults(config *tomledit.Document) {
	if slices.ContainsFunc(r.Defaults, func(d replacedDefault) bool { return config.Get(d.Name) != d.Value }) {
		return
	}
	for _, d := range r.Defaults {
		restore(config, d.Name, d.Earlier)
	}
}
