package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/status"
)

func newStatus(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what is on, and the next step",
		Long:    "Ask the agent what it is doing, count the last seven days' records, and name the next step of the rollout.",
		Example: "  jevctl status\n  jevctl status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Locate()
			if err != nil {
				return err
			}
			s := status.Read(cmd.Context(), h)
			if asJSON {
				return a.printJSON(s)
			}
			a.printStatus(&s)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) printStatus(s *status.Status) {
	row := func(name, format string, args ...any) { a.printf("%-10s %s", name, fmt.Sprintf(format, args...)) }
	switch {
	case s.Running():
		row("Agent", "running on port %d (%s), version %s", s.Agent.Port, s.Service.Describe(), s.Agent.Version)
	case s.Agent != nil:
		row("Agent", "stopped; a forwarder serves the Codex threads that were open")
	case s.Installed:
		row("Agent", "not running")
	}
	if !s.Installed {
		a.printf("jevctl is not installed.")
	} else {
		row("Codex", "%s; hooks %s", either(s.Connected, "calls the proxy", "does not call the proxy"), either(s.HooksTrusted, "trusted", "not trusted yet"))
		row("Key", "%s", either(s.HasKey, "present", "none"))
	}
	if set, week := s.Settings, s.Week; set != nil {
		row("Switch", "%s", either(set.Enabled, "on", "off: calls and reviews are only forwarded"))
		row("Router", "%s, sending %s; 7 days: %s, %s scored, %s routed", set.Router.Mode, set.Router.Send,
			humanize.Plural(week.Calls, "call"), humanize.Count(week.Scored), humanize.Count(week.Routed))
		row("Tiers", "%s", tierList(s))
		row("Preflight", "%s, sending %s; 7 days: %s, %s eligible, %s decided", set.Preflight.Mode,
			either(set.Preflight.AllowRemoteContext, "reviews", "nothing"),
			humanize.Plural(week.Reviews, "review"), humanize.Count(week.Eligible), humanize.Count(week.Skipped))
		row("Verify", "%s; 7 days: %s passed, %s failed", set.Verify.Mode, humanize.Plural(week.Passed, "task"), humanize.Count(week.Failed))
		for i, window := range week.Limits.Windows() {
			row(either(i == 0, "Limits", ""), "%s", window.Describe(time.Now()))
		}
	} else if s.Installed {
		row("Switch", "off, because the settings cannot be used: calls and reviews are only forwarded")
	}
	a.printf("")
	list := func(label string, problems []status.Problem) {
		for _, p := range problems {
			if row(label, "%s", p.Text); p.Fix != s.Next && p.Fix != "" {
				row("", "%s", p.Fix)
			}
		}
	}
	list("Problem", s.Faults)
	list("Note", s.Notices)
	row("Next", "%s", cmp.Or(s.Next, "run `jevctl doctor`"))
}

// tierList names each tier's model as the agent has resolved it.
func tierList(s *status.Status) string {
	var tiers []string
	for _, name := range config.TierNames() {
		tier := *s.Settings.Router.Tiers.Named(name)
		if s.Running() {
			tier.Model = cmp.Or(tier.Model, s.Agent.Models[name])
		}
		if len(tier.Efforts) > 0 {
			tiers = append(tiers, cmp.Or(tier.Model, name)+":"+strings.Join(tier.Efforts, "/"))
		}
	}
	return strings.Join(tiers, ", ")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
