package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent"
	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/status"
	"jevctl/installer"
	"jevctl/installer/service"
)

func newService(a *app) *cobra.Command {
	stop := command("stop", "Point Codex back upstream, and stop the agent", a.withManifest(a.stopService))
	stop.Long = "Point Codex back upstream, and stop the agent until the next start, across logins too.\n" +
		"Open Codex threads go on through a forwarder, which exits after them."
	cmd := group("service", "Start, stop and inspect the background agent",
		command("start", "Start the agent, and point Codex at it", a.startService(service.Service.Start)),
		stop,
		command("restart", "Replace the agent with a new process", a.startService(service.Service.Restart)),
		command("status", "Ask the agent whether it is running, and fail if it is not", a.withManifest(a.serviceStatus)),
		newServiceLogs(a))
	for _, process := range serviceProcesses(a) {
		process.Hidden = true
		cmd.AddCommand(process)
	}
	return cmd
}

func (a *app) withManifest(run func(context.Context, home.Manifest) error) func(context.Context) error {
	return func(ctx context.Context) error {
		m, err := a.home.ReadManifest()
		if err != nil {
			return err
		}
		return run(ctx, m)
	}
}

func (a *app) startService(launch func(service.Service, context.Context) error) func(context.Context) error {
	return a.withManifest(func(ctx context.Context, m home.Manifest) error {
		if err := installer.StartAgent(ctx, a.home, m, launch); err != nil {
			return err
		}
		a.printf("The agent is running, and new Codex threads go through it.")
		return nil
	})
}

func (a *app) stopService(ctx context.Context, m home.Manifest) error {
	holders, err := installer.StopAgent(ctx, a.home, m)
	if err != nil {
		return err
	}
	a.printf("The agent is stopped, and new Codex threads go straight upstream until `jevctl service start`.")
	if holders > 0 {
		a.printf("A forwarder (no key, no Jev, no records) serves the open ones, and exits when that Codex does.")
	}
	return nil
}

func (a *app) serviceStatus(ctx context.Context, m home.Manifest) error {
	s := service.New(a.home, m)
	process, silence := s.Status(ctx)
	if silence == nil && process.Role == control.RoleAgent {
		a.printf("The agent is running on %s (%s): version %s, process %d, since %s.",
			m.Address(), s.Kind().Describe(), process.Version, process.PID, process.Started.Local().Format(time.DateTime))
		return nil
	} else if silence == nil {
		a.printf("A forwarder (process %d) serves the Codex threads that were open, and exits after them.", process.PID)
	}
	if !installer.Installed(a.home) {
		return hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	return status.AgentProblem(process, silence, m)
}

func newServiceLogs(a *app) *cobra.Command {
	var lines int
	var follow bool
	cmd := command("logs", "Print the end of the agent's log", a.withManifest(func(ctx context.Context, m home.Manifest) error {
		if lines < 0 {
			return usageError{fmt.Errorf("--lines is %d, but cannot be negative", lines)}
		}
		s := service.New(a.home, m)
		if reports := s.CrashReports(); reports != "" {
			a.notef("For crashes, see %s.", reports)
		}
		return s.Logs(ctx, a.out, lines, follow)
	}))
	cmd.Example = "  jevctl service logs -n 200\n  jevctl service logs --follow"
	cmd.Flags().IntVarP(&lines, "lines", "n", 50, "how many lines to print")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new lines")
	return cmd
}

// serviceProcesses are the commands that only jevctl itself starts.
func serviceProcesses(a *app) []*cobra.Command {
	var detach, keep bool
	standby := command("standby", "Finish a restart whose command is killed", a.withManifest(func(ctx context.Context, m home.Manifest) error {
		return service.New(a.home, m).StandBy(ctx, a.in)
	}))
	supervise := &cobra.Command{
		Use:   "supervise JEVCTL_HOME CODEX_HOME",
		Short: "Run the agent, and again whenever it exits",
		Args:  cobra.ExactArgs(2), // a logon task cannot set variables
		RunE: func(cmd *cobra.Command, args []string) error {
			h := home.Home{Dir: args[0], Codex: args[1]}
			if detach {
				return service.StartSupervisor(cmd.Context(), h)
			}
			return service.Supervise(cmd.Context(), h)
		},
	}
	supervise.Flags().BoolVar(&detach, "detach", false, "go on in the background, with no window")
	forward := command("forward", "Serve the Codex threads that outlive the agent", func(ctx context.Context) error {
		if keep {
			return service.KeepForwarder(ctx, a.in)
		}
		return service.RunForwarder(ctx, a.in, agent.Forward)
	})
	forward.Flags().BoolVar(&keep, "keep", false, "start again after a crash")
	return []*cobra.Command{standby, supervise, forward}
}

func newAgentRun(a *app) *cobra.Command {
	var asService bool
	cmd := command("run", "Run the agent in the foreground", func(ctx context.Context) error {
		if !asService {
			return agent.Run(ctx, a.home, agent.NewLog(a.home, a.err, colour(a.err)))
		}
		_ = os.Unsetenv(keystore.Variable)
		_ = os.Unsetenv("TYPESAFE_BASE_URL")
		log := agent.NewLog(a.home, nil, false)
		err := agent.Run(ctx, a.home, log)
		if err != nil {
			log.Error("the agent cannot run", "error", err, "hint", hint.Next(err))
		}
		return err
	})
	cmd.Long = `Run the agent in the foreground, after "jevctl install --apply --no-service".
Codex cannot work while it is stopped.

TYPESAFE_API_KEY and TYPESAFE_BASE_URL replace the stored key and jev.base_url.`
	cmd.Flags().BoolVar(&asService, "service", false, "log only to the file, and ignore the TYPESAFE_ variables")
	_ = cmd.Flags().MarkHidden("service")
	return cmd
}
