package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent"
	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer"
	"jevctl/installer/service"
)

func newService(a *app) *cobra.Command {
	return group("service", "Start, stop and inspect the background agent",
		&cobra.Command{
			Use:   "start",
			Short: "Start the agent, and point Codex at it",
			RunE:  a.withManifest(a.startService(service.Service.Start)),
		},
		&cobra.Command{
			Use:   "stop",
			Short: "Point Codex back upstream, and stop the agent",
			Long: "Point Codex back upstream, and stop the agent until the next start, across logins too.\n" +
				"Open Codex threads go on through a forwarder, which exits after them.",
			RunE: a.withManifest(a.stopService),
		},
		&cobra.Command{
			Use:   "restart",
			Short: "Replace the agent with a new process",
			RunE:  a.withManifest(a.startService(service.Service.Restart)),
		},
		&cobra.Command{
			Use:   "status",
			Short: "Ask the agent whether it is running, and fail if it is not",
			RunE:  a.withManifest(a.serviceStatus),
		},
		&cobra.Command{
			Use:    "standby",
			Short:  "Finish a restart whose command is killed",
			Hidden: true,
			RunE: a.withManifest(func(ctx context.Context, h home.Home, m home.Manifest) error {
				return service.New(h, m).StandBy(ctx, a.in)
			}),
		},
		newServiceLogs(a),
		newServiceSupervise(),
		newServiceForward(a),
	)
}

type serviceAction func(context.Context, home.Home, home.Manifest) error

func (a *app) withManifest(run serviceAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		m, err := a.home.ReadManifest()
		if err != nil {
			return err
		}
		return run(cmd.Context(), a.home, m)
	}
}

func (a *app) startService(launch func(service.Service, context.Context) error) serviceAction {
	return func(ctx context.Context, h home.Home, m home.Manifest) error {
		if err := installer.StartAgent(ctx, h, m, launch); err != nil {
			return err
		}
		a.printf("The agent is running, and new Codex threads go through it.")
		return nil
	}
}

func (a *app) stopService(ctx context.Context, h home.Home, m home.Manifest) error {
	holders, err := installer.StopAgent(ctx, h, m)
	if err != nil {
		return err
	}
	a.printf("The agent is stopped, and new Codex threads go straight upstream until `jevctl service start`.")
	if holders > 0 {
		a.printf("A forwarder (no key, no Jev, no records) serves the open ones, and exits when that Codex does.")
	}
	return nil
}

func (a *app) serviceStatus(ctx context.Context, h home.Home, m home.Manifest) error {
	s := service.New(h, m)
	status, err := s.Status(ctx)
	if err == nil && status.Role == control.RoleAgent {
		a.printf("The agent is running on %s (%s): version %s, process %d, since %s.",
			m.Address(), s.Kind().Describe(), status.Version, status.PID, status.Started.Local().Format(time.DateTime))
		return nil
	}
	if err == nil {
		a.printf("A forwarder (process %d) serves the Codex threads that were open, and exits after them.", status.PID)
	} else if !errors.Is(err, control.ErrNotRunning) || errors.Is(err, control.ErrPortTaken) && !m.Stopped {
		return err
	}
	if !installer.Installed(h) {
		return hint.With(home.ErrNotInstalled, "run `jevctl install --apply`")
	}
	err = errors.New("the agent is not running, so Codex cannot reach its model")
	if m.Stopped {
		err = errors.New("the agent is stopped, and Codex goes straight upstream")
	}
	if s.Kind() == service.None && !m.Stopped {
		return hint.With(err, "run `jevctl agent run`")
	}
	return hint.With(err, "run `jevctl service start`")
}

func newServiceLogs(a *app) *cobra.Command {
	var (
		lines  int
		follow bool
	)
	cmd := &cobra.Command{
		Use:     "logs",
		Short:   "Print the end of the agent's log",
		Example: "  jevctl service logs -n 200\n  jevctl service logs --follow",
		RunE: a.withManifest(func(ctx context.Context, h home.Home, m home.Manifest) error {
			if lines < 0 {
				return usageError{fmt.Errorf("--lines is %d, but cannot be negative", lines)}
			}
			s := service.New(h, m)
			if reports := s.CrashReports(); reports != "" {
				a.notef("For crashes, see %s.", reports)
			}
			return s.Logs(ctx, a.out, lines, follow)
		}),
	}
	cmd.Flags().IntVarP(&lines, "lines", "n", 50, "how many lines to print")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new lines")
	return cmd
}

func newServiceSupervise() *cobra.Command {
	var detach bool
	cmd := &cobra.Command{
		Use:    "supervise JEVCTL_HOME CODEX_HOME",
		Short:  "Run the agent, and again whenever it exits",
		Hidden: true,
		Args:   cobra.ExactArgs(2), // a logon task cannot set variables
		RunE: func(cmd *cobra.Command, args []string) error {
			h := home.Home{Dir: args[0], Codex: args[1]}
			if detach {
				return service.StartSupervisor(cmd.Context(), h)
			}
			return service.Supervise(cmd.Context(), h)
		},
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "go on in the background, with no window")
	return cmd
}

func newServiceForward(a *app) *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:    "forward",
		Short:  "Serve the Codex threads that outlive the agent",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keep {
				return service.KeepForwarder(cmd.Context(), a.in)
			}
			return service.RunForwarder(cmd.Context(), a.in, agent.Forward)
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "start again after a crash")
	return cmd
}
