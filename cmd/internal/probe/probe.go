// Package probe finds out whether this Codex and this account can change model
// within a tool loop, which no offline test can show. It takes a real thread from
// the baseline to each other pair and back, through the same gateway that routes.
//
// Codex runs read-only in a scratch folder, without hooks or memories, and keeps no thread.
// Jev is not asked, and the installed agent and its records are not involved.
// What could not be seen is reported as such, never as a pass.
package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/proof"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

// What one loop usually spends. Nearly all of the tokens are Codex's own instructions.
const (
	CallsOnBaseline = 4
	CallsOnTarget   = 3
	TokensPerCall   = 15_000
)

// Probe is a run that has been planned, and has spent nothing yet.
type Probe struct {
	Baseline codex.Pair
	Targets  []Target
	// Excluded holds the configured pairs that the router would never offer.
	Excluded []proof.Exclusion

	home         home.Home
	manifest     home.Manifest
	codexVersion string
}

// Target is a pair to switch to.
type Target struct {
	Tier string
	Pair codex.Pair
}

// Plan works out which switches the settings allow.
func Plan(ctx context.Context, h home.Home) (*Probe, error) {
	manifest, err := h.ReadManifest()
	if err != nil {
		return nil, err
	}
	settings, err := config.Load(h.Config())
	if err != nil {
		return nil, err
	}
	p := &Probe{home: h, manifest: manifest}
	if p.codexVersion, err = usercodex.Find(h).Version(ctx); err != nil {
		return nil, hint.With(err, "install Codex, then run `jevctl install --apply`")
	}
	data, err := usercodex.Find(h).Catalogue(ctx)
	if err != nil {
		return nil, hint.With(err, "run `codex debug models` to see why")
	}
	catalogue, err := codex.ReadCatalogue(data)
	if err != nil {
		return nil, err
	}
	return p, p.choose(router.ResolveTiers(settings.Router.Tiers, catalogue), catalogue)
}

func (p *Probe) choose(tiers config.Tiers, catalogue codex.Catalogue) error {
	const fix = "set router.tiers to models that `codex debug models` lists"
	p.Baseline = router.PairOf(tiers.Terra)
	baseline := catalogue.Find(p.Baseline.Model)
	if baseline == nil {
		return hint.With(fmt.Errorf("the baseline model %q is not in Codex's catalogue", p.Baseline.Model), fix)
	}
	seen := []codex.Pair{p.Baseline}
	for _, name := range config.TierNames() {
		tier := tiers.Named(name)
		for _, effort := range tier.Efforts {
			pair := codex.Pair{Model: tier.Model, Effort: effort}
			if pair.Model == "" || slices.Contains(seen, pair) {
				continue
			}
			seen = append(seen, pair)
			why := "not in the catalogue"
			if model := catalogue.Find(pair.Model); model != nil {
				why = model.Unfit(effort, baseline, codex.Needs{})
			}
			if why == "" {
				p.Targets = append(p.Targets, Target{name, pair})
			} else {
				p.Excluded = append(p.Excluded, proof.Exclusion{Pair: pair.String(), Reason: why})
			}
		}
	}
	if len(p.Targets) == 0 {
		return hint.With(errors.New("no tier can stand in for the baseline, so there is no switch to try"), fix)
	}
	return nil
}

// Run tries each target, tells done of each loop as it ends, and stores the proof.
// An error means that the probe could not run, and leaves an earlier proof in place.
func (p *Probe) Run(ctx context.Context, done func(proof.Loop)) (proof.Proof, error) {
	result := proof.Proof{
		SchemaVersion: proof.SchemaVersion, Time: time.Now().UTC().Truncate(time.Second),
		CodexVersion: p.codexVersion, Baseline: p.Baseline.String(), Excluded: p.Excluded,
	}
	for _, target := range p.Targets {
		seen, err := p.try(ctx, target.Pair)
		if err != nil {
			return result, fmt.Errorf("probing %s: %w", target.Pair, err)
		}
		loop := proof.Loop{Tier: target.Tier, Pair: target.Pair.String(), Checks: seen.checks()}
		result.Loops = append(result.Loops, loop)
		done(loop)
	}
	return result, result.Save(p.home)
}
