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
	"jevctl/installer"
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
	Targets  []router.Option

	home         home.Home
	manifest     home.Manifest
	codexVersion string
}

// Plan works out which switches the settings allow from the pair that Codex runs by default.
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
	_, lineup, err := installer.DefaultLineup(ctx, h, &settings)
	if err != nil {
		return nil, err
	}
	p.Baseline = lineup.Baseline.Pair
	p.Targets = slices.DeleteFunc(lineup.Options, func(o router.Option) bool { return o == lineup.Baseline })
	return p, nil
}

// Run tries each target, tells done of each loop as it ends, and stores the proof.
// An error means that the probe could not run, and leaves an earlier proof in place.
func (p *Probe) Run(ctx context.Context, done func(proof.Loop)) (proof.Proof, error) {
	result := proof.Proof{
		SchemaVersion: proof.SchemaVersion, Time: time.Now().UTC().Truncate(time.Second),
		CodexVersion: p.codexVersion, Baseline: p.Baseline.String(),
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
