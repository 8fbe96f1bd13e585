package main

import (
	"context"
	"os/exec"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/store/usercodex"
	"jevctl/installer"
	"jevctl/installer/plan"
)

func newInstall(a *app) *cobra.Command {
	var options installer.InstallOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Show what installing would change, or install with --apply",
		Long: "Start the agent as a service, point Codex at it, and add jevctl's hooks and plugin.\n" +
			"On a terminal, --apply then asks for your TypeSafe key and your consent, and turns routing on.\n" +
			"Until you consent, TypeSafe hears nothing and no call is changed. Running it again\n" +
			"repairs or upgrades, and `jevctl rollback` undoes it.",
		Example: "  jevctl install\n  jevctl install --apply",
	}
	apply := applyFlag(cmd)
	cmd.Flags().BoolVar(&options.Full, "full", false, "show jevctl's own new files whole")
	cmd.Flags().BoolVar(&options.NoService, "no-service", false, "install no service; you then start the agent yourself")
	cmd.Flags().StringVar(&options.CodexSource, "codex-src", "", "also put the native preflight module into the checkout of Codex in `DIR`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), options, *apply) }
	return cmd
}

func (a *app) install(ctx context.Context, options installer.InstallOptions, apply bool) error {
	h := a.home
	if err := a.carryOut(ctx, h, apply, func() (*plan.Plan, error) { return installer.Install(ctx, h, options) }); err != nil {
		return err
	}
	if !apply {
		a.notef("Next: run the same command with --apply.")
		return nil
	}
	if a.interactive() {
		if err := a.guide(ctx); err != nil {
			return err
		}
	}
	a.notef("\nNext:")
	if _, err := exec.LookPath("jevctl"); err != nil {
		a.notef("  - Put jevctl on your PATH. Until then, the command is %s.", h.Binary())
	}
	if options.NoService {
		a.notef("  - Start `jevctl agent run`, and keep it running: Codex waits for it.")
	}
	if codexConfig, _ := usercodex.ReadConfig(h); !installer.TrustStored(h, codexConfig) {
		a.notef("  - Trust jevctl's hooks: %s.", installer.TrustStep)
	}
	if settings, _ := config.Load(h.Config()); settings.Enabled && settings.Router.Mode == config.ModeActive {
		a.notef("  - Work as usual. `jevctl status` shows what is routed, and `jevctl report` whether it pays.")
	} else {
		a.notef("  - Nothing is routed yet. `jevctl status` names the next step.")
	}
	return nil
}
