package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/status"
)

func newStatus(a *app) *cobra.Command {
	cmd := command("status", "Show what is on, and the next step", func(ctx context.Context) error {
		s := status.Read(ctx, a.home)
		return a.printResult(s, func() { a.printStatus(&s) })
	})
	cmd.Long = "Ask the agent what it is doing, count the last seven days' records, and name the next step."
	cmd.Example = "  jevctl status\n  jevctl status --json"
	return a.withJSON(cmd, "print JSON")
}

func (a *app) printStatus(s *status.Status) {
	const continued = "\n           "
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
		row("Codex", "%s; %s", either(s.Connected, "its calls go through jevctl", "its calls do not go through jevctl"),
			either(s.HooksTrusted, "hooks trusted", "hooks not trusted yet"))
		row("Key", "%s", either(s.HasKey, "present", "none"))
	}
	switch {
	case s.Settings != nil && s.Settings.Enabled:
		row("Routing", "%s", strings.Join(routingLines(s), continued))
		row("Verifying", "%s", strings.Join(verifyingLines(s), continued))
		row("Approvals", "%s", strings.Join(approvalLines(s), continued))
		for i, window := range s.Week.Limits.Windows() {
			row(either(i == 0, "Limits", ""), "%s", window.Describe(time.Now()))
		}
	case s.Installed:
		row("jevctl", "switched off%s: Codex's calls pass through unchanged", either(s.Settings == nil, ", because the settings cannot be used", ""))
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

func routingLines(s *status.Status) (lines []string) {
	r, week := s.Settings.Router, s.Week
	switch {
	case r.Mode == config.ModeOff:
		return []string{"off"}
	case s.Routing.Stopped:
		lines = []string{"stopped by the problem below"}
	case r.Mode == config.ModeActive:
		lines = []string{"on: sends easy work on " + s.Routing.Lineup.String()}
	case s.Routing.Lineup != nil:
		lines = []string{"not on yet; it would send easy work on " + s.Routing.Lineup.String()}
	default:
		lines = []string{"not on yet"}
	}
	lines = append(lines, map[config.Send]string{
		config.SendNothing: "Jev is told nothing",
		config.SendFacts:   "Jev is told only facts about each step, so it cannot tell how hard a request is",
		config.SendRequest: "Jev is told what you type, and facts about each step",
	}[r.Send])
	switch calls := humanize.Plural(week.Calls, "call"); {
	case week.Calls > 0 && (r.Mode == config.ModeActive || week.Lighter > 0):
		lines = append(lines, fmt.Sprintf("last 7 days: %s of %s ran on a lighter model", humanize.Count(week.Lighter), calls))
	case week.Scored > 0:
		lines = append(lines, fmt.Sprintf("last 7 days: %s of %s would have run on a lighter model", humanize.Count(week.WouldBeLighter), calls))
	}
	if week.OtherModel > 0 && r.Mode == config.ModeActive {
		lines = append(lines, fmt.Sprintf("%s asked for another model or effort, and ran on it", humanize.Plural(week.OtherModel, "call")))
	}
	return lines
}

func verifyingLines(s *status.Status) []string {
	lines := []string{map[config.Mode]string{
		config.ModeOff:    "off",
		config.ModeRouted: "each task in which a lighter model changes files",
		config.ModeAlways: "every task that changes files",
	}[s.Settings.Verify.Mode]}
	if week := s.Week; week.Passed+week.Failed > 0 {
		lines = append(lines, fmt.Sprintf("last 7 days: %s passed, %s failed", humanize.Count(week.Passed), humanize.Count(week.Failed)))
	}
	return lines
}

func approvalLines(s *status.Status) (lines []string) {
	switch p := s.Settings.Preflight; {
	case p.Mode == config.ModeOff:
		return []string{"left to Codex"}
	case !s.GuardianOn:
		return []string{"left to you: Guardian, Codex's automatic reviewer, is off"}
	case !p.AllowRemoteContext:
		lines = []string{"left to Guardian; Jev is told nothing unless you set preflight.allow_remote_context"}
	case p.Mode == config.ModeShadow:
		lines = []string{"Guardian decides, and Jev's answers are only recorded"}
	default:
		lines = []string{"Jev decides the clear cases, and Guardian the rest"}
	}
	if week := s.Week; week.Reviews > 0 {
		lines = append(lines, fmt.Sprintf("last 7 days: %s, %s of a kind that Jev may decide, %s decided without Guardian",
			humanize.Plural(week.Reviews, "review"), humanize.Count(week.Eligible), humanize.Count(week.Skipped)))
	}
	return lines
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
