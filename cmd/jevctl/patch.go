package main

import (
	"context"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/installer/patch"
	"jevctl/installer/plan"
	"jevctl/patches"
)

func newPatch(a *app) *cobra.Command {
	cmd := group("patch", "Put the native preflight into a checkout of Codex, or take it out",
		newPatchChange(a, "apply", "Show the patch as a diff; with --apply, make it", planPatch),
		a.withJSON(checkoutCommand("status", "Say how a checkout and each of its three files stand to the patch", a.patchStatus), "print the state as JSON"),
		newPatchChange(a, "revert", "Show the patch's removal as a diff; with --apply, restore the files exactly", planUnpatch),
	)
	cmd.Long = `Put the native preflight into a checkout of openai/codex, or take it out.

Stock Codex needs no patch. This one fits a single commit, and changes source
files only: ` + "`jevctl install --codex-src DIR`" + ` also switches the preflight over to it.`
	return cmd
}

// checkoutCommand is a command on the checkout that --repo names.
func checkoutCommand(name, short string, run func(ctx context.Context, repo string) error) *cobra.Command {
	var repo string
	cmd := command(name+" --repo DIR", short, func(ctx context.Context) error { return run(ctx, repo) })
	cmd.Example = "  jevctl patch " + name + " --repo ~/src/codex"
	cmd.Flags().StringVar(&repo, "repo", "", "the `folder` of your git clone of openai/codex")
	_ = cmd.MarkFlagRequired("repo")
	_ = cmd.MarkFlagDirname("repo")
	return cmd
}

func newPatchChange(a *app, name, short string, change func(*plan.Plan, *patch.Checkout, home.Home)) *cobra.Command {
	var apply *bool
	cmd := checkoutCommand(name, short, func(ctx context.Context, repo string) error {
		return a.carryOut(ctx, a.home, *apply, func() (*plan.Plan, error) {
			p := &plan.Plan{}
			checkout, err := patch.Open(ctx, a.home, repo, patches.Pins())
			if err == nil {
				change(p, checkout, a.home)
			}
			return p, err
		})
	})
	apply = applyFlag(cmd)
	cmd.Example += "\n" + cmd.Example + " --apply"
	return cmd
}

func planPatch(p *plan.Plan, checkout *patch.Checkout, h home.Home) {
	checkout.Apply(p)
	p.Notef("%s", checkout.Launch(h.Socket()))
	if !reviewsAreNative(h) {
		p.Notef("The agent decides the module's reviews only after `jevctl config set preflight.source native`.")
	}
}

func planUnpatch(p *plan.Plan, checkout *patch.Checkout, h home.Home) {
	if checkout.Revert(p); p.Len() > 0 {
		p.Notef("A Codex that is already built keeps the module, which does nothing without CODEX_JEV_SOCKET.")
	}
	if reviewsAreNative(h) {
		p.Notef("To keep the preflight on stock Codex, run `jevctl config set preflight.source proxy`.")
	}
}

func reviewsAreNative(h home.Home) bool {
	settings, _ := config.Load(h.Config()) // without settings, no source is chosen
	return settings.Preflight.Source == config.SourceNative
}

func (a *app) patchStatus(ctx context.Context, repo string) error {
	checkout, err := patch.Open(ctx, a.home, repo, patches.Pins())
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(checkout)
	}
	a.printf("%s: %s", checkout.Root, checkout.State)
	if checkout.Head == checkout.Pin {
		a.printf("  HEAD is the pinned commit, %s", checkout.Pin)
	} else {
		a.printf("  HEAD is %.12s, but the pinned commit is %s", checkout.Head, checkout.Pin)
	}
	for _, file := range checkout.Files {
		a.printf("  %-11s  %s", file.State, file.Path)
	}
	return nil
}
