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
		Short: "Route calls, and make the baseline pair Codex's default",
		Long: "Set router.mode to active, and make the baseline pair, which then means \"route me\", Codex's default.\n" +
			"It needs your consent (router.send), a passing `jevctl router probe` unless router.scope is turn,\n" +
			"and trusted hooks unless verify.mode is off.",
		Example: "  jevctl router enable --dry-run\n  jevctl router enable",
	}, installer.EnableRouter)
}

func newRouterDisable(a *app) *cobra.Command {
	return a.routerChange(&cobra.Command{
		Use:     "disable",
		Short:   "Go back to shadow, and restore Codex's earlier default model",
		Example: "  jevctl router disable",
	}, func(_ context.Context, h home.Home) (*plan.Plan, error) { return installer.DisableRouter(h) })
}

func (a *app) routerChange(cmd *cobra.Command, build func(context.Context, home.Home) (*plan.Plan, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan and change nothing")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := home.Locate()
		if err != nil {
			return err
		}
		return a.carryOut(cmd.Context(), h, !*dryRun, func() (*plan.Plan, error) { return build(cmd.Context(), h) })
	}
	return cmd
}
