package installer

import (
	"context"
	"fmt"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer/patch"
	"jevctl/installer/plan"
	"jevctl/patches"
)

// pins is replaced by tests, which have none of Codex's source to patch.
var pins = patches.Pins

// patchSource adds the native module for the checkout that holds dir, and notes
// that checkout in r.
func (r *receipt) patchSource(ctx context.Context, p *plan.Plan, h home.Home, dir string) error {
	checkout, err := patch.Open(ctx, h, dir, pins())
	if err != nil {
		return err
	}
	if r.CodexSource != "" && r.CodexSource != checkout.Root && exists(r.CodexSource) {
		return hint.With(fmt.Errorf("this install has already patched %s", r.CodexSource), "run `jevctl rollback` first")
	}
	r.CodexSource = checkout.Root
	// The receipt goes first, so that a rollback knows of any file written here.
	writeJSON(p, receiptPath(h), *r)
	checkout.Apply(p)
	SetSettings(p, h, textSetting("preflight.source", config.SourceNative))
	p.Notef("%s", checkout.Launch(h.Socket()))
	return nil
}

// revertSource undoes patchSource. A checkout that has moved on is the user's
// own by now, and no reason to fail a rollback for ever.
func (r receipt) revertSource(ctx context.Context, p *plan.Plan, h home.Home) {
	if r.CodexSource == "" {
		return
	}
	if settings, _ := config.Load(h.Config()); settings.Preflight.Source == config.SourceNative {
		SetSettings(p, h, textSetting("preflight.source", config.SourceProxy))
	}
	var trial plan.Plan
	checkout, err := patch.Open(ctx, h, r.CodexSource, pins())
	if trial.Refuse(err); err == nil {
		checkout.Revert(&trial)
	}
	if err := trial.Err(); err != nil {
		p.Notef("The patch in %s was not reverted: %v. It does nothing without the agent.", r.CodexSource, err)
	} else {
		p.Append(&trial)
	}
}

// PatchedSource returns the checkout that `install --codex-src` patched, or "".
func PatchedSource(h home.Home) string {
	r, _ := readReceipt(h) // one that cannot be read names none
	return r.CodexSource
}
