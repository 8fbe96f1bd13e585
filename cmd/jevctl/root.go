package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"jevctl/agent/hint"
	"jevctl/agent/version"
)

// Help lists the commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

func newRoot(a *app) *cobra.Command {
	root := group("jevctl", "Route Codex's calls and preflight its approvals with Jev, and see whether it paid")
	root.Example = "  jevctl install           # show what installing would change\n  jevctl install --apply\n  jevctl status            # what is on, and the next step"
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Set up", newInstall(a), newKey(a), newConfig(a), newRollback(a))
	section("Every day", newStatus(a), newReport(a), newOff(a), newOn(a), newDoctor(a))
	section("Features",
		group("router", "Prove, enable and evaluate the choice of model for each call",
			newRouterReplay(a), newRouterProbe(a), newRouterEnable(a), newRouterDisable(a), newRouterCompare(a)),
		group("preflight", "Inspect, evaluate and approve the check that runs before Guardian",
			newPreflightQuestions(a), newPreflightReview(a), newPreflightEval(a),
			newPreflightCompare(a), newPreflightCalibrate(a), newPreflightApprove(a)),
		newVerify(a), newPatch(a))
	section("Under the hood", newService(a), group("agent", "Run the agent without a service", newAgentRun(a)), newHook(a))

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
