package main

import (
	"context"

	"github.com/spf13/cobra"

	"jevctl/agent/store/home"
	"jevctl/installer"
	"jevctl/installer/plan"
)

func newRouterEnable(a *app) *cobra.Command {
	return a.routerChange(&cobra.Command{
		Use:   "enable",
		Short: "Route easy work down from the model that Codex runs by default",
		Long: "Set router.mode to active, and record Codex's default model and effort as router.baseline. Codex's own\n" +
			"config is not changed. It needs your consent (router.send), and with router.scope call a passing\n" +
			"`jevctl router probe`. Run it again after you change Codex's default, or when a model is retired.",
		Example: "  jevctl router enable --dry-run\n  jevctl router enable",
	}, installer.EnableRouter)
}

func newRouterDisable(a *app) *cobra.Command {
	return a.routerChange(&cobra.Command{
		Use:   "disable",
		Short: "Stop routing, and go back to scoring calls in shadow",
	}, func(_ context.Context, h home.Home) (*plan.Plan, error) { return installer.DisableRouter(h) })
}

func (a *app) routerChange(cmd *cobra.Command, build func(context.Context, home.Home) (*plan.Plan, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.carryOut(cmd.Context(), a.home, !*dryRun, func() (*plan.Plan, error) { return build(cmd.Context(), a.home) })
	}
	return cmd
}
