package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/proof"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

// replacedDefault is a root key of Codex's config that we gave a value.
type replacedDefault struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Earlier is the value before, as it was spelled, or empty if there was none.
	Earlier string `json:"earlier,omitempty"`
}

// EnableRouter plans active routing: the mode, and the baseline pair as Codex's default.
func EnableRouter(ctx context.Context, h home.Home) (*plan.Plan, error) {
	r, err := requireReceipt(h)
	if err != nil {
		return nil, err
	}
	settings, err := config.Load(h.Config())
	if err != nil {
		return nil, err
	}
	baseline, err := readyToRoute(ctx, h, settings)
	if err != nil {
		return nil, err
	}
	text, _, err := readTOML(h.CodexConfig())
	if err != nil {
		return nil, err
	}
	if err := r.learnDefaults(text, baseline); err != nil {
		return nil, err
	}
	p := &plan.Plan{}
	writeJSON(p, receiptPath(h), r)
	SetSettings(p, h, Setting{"router.mode", tomledit.Quote(string(config.ModeActive))})
	p.Edit(h.CodexConfig(), 0o600, r.setDefaults)
	p.Notef("%s at %s effort is Codex's default for new threads, and now means \"route me\". "+
		"Pick any other model or effort in Codex, and its calls go through as asked.", baseline.Model, baseline.Effort)
	if v := settings.Verify; v.Mode != config.ModeOff {
		p.Notef("Each routed task that changes files is verified: your project's checks run, and a judge on the %s tier reads the diff "+
			"(twice for a sensitive change), at your cost. A failure is corrected and verified again, up to %d verifications of at most %s each. "+
			"`jevctl config set verify.mode off` stops that.", v.Tier, v.MaxCycles+2, v.Timeout)
	}
	return p, nil
}

// readyToRoute returns the baseline, or all that stands in the way of routing.
func readyToRoute(ctx context.Context, h home.Home, settings config.Settings) (codex.Pair, error) {
	if settings.Router.Send == config.SendNothing {
		return codex.Pair{}, hint.With(errors.New("the router may send nothing to Jev, so it could not route"),
			"consent with `jevctl config set router.send facts`")
	}
	if !settings.Jev.Pinned() {
		return codex.Pair{}, hint.With(fmt.Errorf("%s is an alias, which only ever runs in shadow", settings.Jev.Expected()),
			"pin a version with `jevctl config set jev.model %s`", config.Default().Jev.Model)
	}
	version, err := usercodex.Find(h).Version(ctx)
	if err != nil {
		return codex.Pair{}, hint.With(err, "install Codex, or put it on the PATH")
	}
	catalogue, err := Catalogue(ctx, h)
	if err != nil {
		return codex.Pair{}, err
	}
	tiers := router.ResolveTiers(settings.Router.Tiers, catalogue)
	baseline := router.PairOf(tiers.Terra)
	if catalogue.Find(baseline.Model) == nil {
		return baseline, hint.With(fmt.Errorf("the baseline %q is not in Codex's catalogue", baseline.Model),
			"name one that is with `jevctl config set router.tiers.terra.model MODEL`")
	}
	if settings.Router.Scope == config.ScopeCall {
		if err := RequireProof(h, version, tiers); err != nil {
			return baseline, err
		}
	}
	if settings.Verify.Mode != config.ModeOff {
		if err := CheckHooks(ctx, h); err != nil {
			return baseline, hint.With(fmt.Errorf("routed tasks could not be verified: %w", err),
				"%s; or route unverified, with `jevctl config set verify.mode off`", hint.Next(err))
		}
	}
	return baseline, nil
}

// RequireProof returns nil if `router probe` passed for this Codex and these resolved tiers.
func RequireProof(h home.Home, codexVersion string, tiers config.Tiers) error {
	var pairs []string
	for _, name := range config.TierNames() {
		if tier := tiers.Named(name); tier.Model != "" {
			for _, effort := range tier.Efforts {
				pairs = append(pairs, tier.Model+":"+effort)
			}
		}
	}
	baseline := router.PairOf(tiers.Terra)
	return proof.Require(h, codexVersion, baseline.Model+":"+baseline.Effort, pairs)
}

// DisableRouter plans the undoing of EnableRouter. The router goes on in shadow.
func DisableRouter(h home.Home) (*plan.Plan, error) {
	r, err := requireReceipt(h)
	if err != nil {
		return nil, err
	}
	p := &plan.Plan{}
	settings, err := config.Load(h.Config())
	if err != nil {
		return nil, err
	}
	if settings.Router.Mode == config.ModeActive {
		SetSettings(p, h, Setting{"router.mode", tomledit.Quote(string(config.ModeShadow))})
	}
	p.Edit(h.CodexConfig(), 0o600, r.restoreDefaults)
	r.Defaults = nil
	writeJSON(p, receiptPath(h), r)
	return p, nil
}

// learnDefaults notes in r the user's own default, which baseline is to replace.
func (r *receipt) learnDefaults(text []byte, baseline codex.Pair) error {
	text, err := r.restoreDefaults(text)
	if err != nil {
		return err
	}
	r.Defaults = []replacedDefault{{Name: "model", Value: baseline.Model}, {Name: "model_reasoning_effort", Value: baseline.Effort}}
	for i, d := range r.Defaults {
		if r.Defaults[i].Earlier, err = tomledit.Raw(text, tomledit.Key{d.Name}); err != nil {
			return err
		}
	}
	return nil
}

func (r receipt) setDefaults(text []byte) ([]byte, error) {
	values, err := tomlfile.Values(text)
	for _, d := range r.Defaults {
		if err == nil && values[d.Name] != d.Value {
			text, err = tomledit.Set(text, tomledit.Key{d.Name}, tomledit.Quote(d.Value))
		}
	}
	return text, err
}

// restoreDefaults undoes setDefaults, unless the user has since picked a pair of
// their own, of which half may happen to equal ours.
func (r receipt) restoreDefaults(text []byte) ([]byte, error) {
	values, err := tomlfile.Values(text)
	if err != nil || slices.ContainsFunc(r.Defaults, func(d replacedDefault) bool { return values[d.Name] != d.Value }) {
		return text, err
	}
	for _, d := range r.Defaults {
		if text, err = restore(text, d.Name, d.Earlier); err != nil {
			return nil, err
		}
	}
	return text, nil
}
