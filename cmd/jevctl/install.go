package main

import (
	"context"
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
	"jevctl/installer"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

func newInstall(a *app) *cobra.Command {
	var options installer.InstallOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Show what installing would change, or install with --apply",
		Long: "Start the agent as a service, point Codex at it, and add jevctl's hooks and plugin.\n" +
			"Until you consent, TypeSafe hears nothing and no call is changed. Running it again\n" +
			"repairs or upgrades, and `jevctl rollback` undoes it.",
		Example: "  jevctl install\n  jevctl install --apply",
		Args:    cobra.NoArgs,
	}
	apply := applyFlag(cmd)
	cmd.Flags().BoolVar(&options.Full, "full", false, "show jevctl's own new files whole")
	cmd.Flags().BoolVar(&options.NoService, "no-service", false, "install no service; you then start the agent yourself")
	cmd.Flags().StringVar(&options.CodexSource, "codex-src", "", "also put the native preflight module into the checkout of Codex in `DIR`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), options, *apply) }
	return cmd
}

func (a *app) install(ctx context.Context, options installer.InstallOptions, apply bool) error {
	h, err := home.Locate()
	if err != nil {
		return err
	}
	err = a.carryOut(ctx, h, apply, func() (*plan.Plan, error) { return installer.Install(ctx, h, options) })
	if err != nil {
		return err
	}
	if !apply {
		a.notef("Next: run the same command with --apply.")
		return nil
	}
	if a.interactive() {
		// The install stands whatever comes of these.
		for _, ask := range []func(context.Context, home.Home) error{a.offerLingering, a.offerKey, a.askConsents} {
			if err := ask(ctx, h); ctx.Err() != nil {
				return hint.With(errors.New("interrupted; the install itself is complete"), "run `jevctl status` for the next step")
			} else if err != nil {
				a.printError(err, hint.Next(err))
			}
		}
	}
	a.notef("Next:")
	if _, err := exec.LookPath("jevctl"); err != nil {
		a.notef("  - Put jevctl on your PATH. Until then, the command is %s.", h.Binary())
	}
	if options.NoService {
		a.notef("  - Start `jevctl agent run`, and keep it running: Codex waits for it.")
	}
	a.notef("  - If Codex asks about jevctl's hooks, which it skips until you trust them:\n    %s.", installer.TrustStep)
	a.notef("  - Run `jevctl status`, which always names the step after that.")
	return nil
}

func (a *app) offerLingering(ctx context.Context, h home.Home) error {
	m, err := h.ReadManifest()
	if err != nil || service.Kind(m.Service) != service.Systemd || !service.NeedsLinger(ctx) ||
		!a.confirm("\nKeep your user services, and so the agent, running after you log out?") {
		return err
	}
	return service.EnableLinger(ctx)
}

func (a *app) offerKey(ctx context.Context, h home.Home) error {
	_, err := keystore.Store{Dir: h.Dir}.Backend()
	if errors.Is(err, keystore.ErrNoKey) && a.confirm("\nStore a TypeSafe key now? Without one, jevctl only reports usage.") {
		return a.askAndStoreKey(ctx)
	}
	return nil
}

func (a *app) askConsents(ctx context.Context, h home.Home) error {
	settings, err := config.Load(h.Config())
	if err != nil {
		return err
	}
	var given []installer.Setting
	if settings.Router.Send == config.SendNothing && a.confirm("\n"+askFacts) {
		send := installer.Setting{Key: "router.send", Value: `"facts"`}
		if a.confirm("\n" + askRequest) {
			send.Value = `"request"`
		}
		given = append(given, send)
	}
	if !settings.Preflight.AllowRemoteContext && a.confirm("\n"+askReviews) {
		given = append(given, installer.Setting{Key: "preflight.allow_remote_context", Value: "true"})
	}
	if len(given) == 0 {
		return nil
	}
	return a.changeSettings(ctx, h, given...)
}

const (
	askFacts = `To score a model call, the router would send TypeSafe these facts about it: the kind of step,
the current tier, size classes of the context and of your request, whether a sub-agent calls,
the kind of the last tool and how it ended, and whether earlier attempts failed.
No prompt, command, path, code or tool output is among them.
Allow that?`
	askRequest = `Jev judges difficulty better with your request. The router would then also send what you
typed for the current task: whole, or not at all if it is too long or holds a secret.
Allow that too?`
	askReviews = `To score an approval, the preflight would send TypeSafe what Guardian is shown: its policy, your
messages, AGENTS.md, the thread's tool calls and their output, and the planned command or patch.
That can include your code. A review that holds a secret is never sent.
Allow that?`
)
