package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"jevctl/agent/hint"
	"jevctl/agent/version"
)

var commands = map[string][]func(*app) *cobra.Command{}

func register(parent string, build func(*app) *cobra.Command) {
	commands[parent] = append(commands[parent], build)
}

func newRoot(a *app) *cobra.Command {
	root := group("jevctl", "Route Codex's calls and preflight its approvals with Jev, and see whether it paid",
		group("agent", "Run the agent without a service"),
		group("router", "Prove, enable and evaluate the choice of model for each call"),
		group("preflight", "Inspect, evaluate and approve the check that runs before Guardian"),
	)
	for _, parent := range root.Commands() {
		for _, build := range commands[parent.Name()] {
			parent.AddCommand(build(a))
		}
	}
	for _, build := range commands[""] {
		root.AddCommand(build(a))
	}
	root.Version = version.String()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := cmd.ValidateFlagGroups()
		a.started = err == nil
		return err
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	return root
}

// group is a command that only holds others. Cobra's own would exit 0 on a mistyped subcommand.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			err := fmt.Errorf("there is no command %q", args[0])
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return hint.With(err, "did you mean `%s %s`?", cmd.CommandPath(), near[0])
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
