package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/store/home"
	"jevctl/agent/util/version"
)

// Help lists the commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

func newRoot(a *app) *cobra.Command {
	root := group("jevctl", "Send Codex's easy work to lighter models, speed up its approvals, and see whether that paid")
	root.Example = "  jevctl install           # show what installing would change\n  jevctl install --apply\n  jevctl status            # what is on, and the next step"
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Set up", newInstall(a), newKey(a), newConfig(a), newRollback(a))
	section("Every day", newStatus(a), newReport(a), newOff(a), command("on", "Undo `jevctl off`", a.switchOn), newDoctor(a))
	section("Features",
		group("router", "Turn on, try and evaluate the sending of easy work to lighter models",
			newRouterReplay(a), newRouterProbe(a), newRouterEnable(a), newRouterDisable(a), newRouterCompare(a)),
		group("preflight", "Inspect, evaluate and approve the check that runs before Guardian",
			newPreflightReplay(a), newPreflightQuestions(a), newPreflightReview(a), newPreflightEval(a),
			newPreflightCompare(a), newPreflightCalibrate(a), newPreflightApprove(a)),
		newVerify(a), newPatch(a))
	section("Under the hood", newService(a), group("agent", "Run the agent without a service", newAgentRun(a)), newHook(a))

	root.Version = version.String()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		// Help, completion and the hook must work even where there is no home.
		if a.started = err == nil; a.started && cmd.RunE != nil && !cmd.HasSubCommands() && cmd.Parent().Name() != "completion" {
			a.home, err = home.Locate()
		}
		return err
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	fillDefaults(root)
	adoptBuiltIns(root)
	return root
}

// fillDefaults lets a command leave out Args if it takes none, and Example if its name says it all.
func fillDefaults(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Args == nil {
			cmd.Args = cobra.NoArgs
		}
		if cmd.Example == "" && !cmd.HasSubCommands() && !cmd.Hidden {
			cmd.Example = "  " + cmd.CommandPath()
		}
		fillDefaults(cmd)
	}
}

// withJSON gives cmd the flag that [app.printResult] obeys.
func (a *app) withJSON(cmd *cobra.Command, help string) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, help)
	return cmd
}

// command is one that takes no arguments.
func command(use, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) }}
}

// group is a command that only holds others. Cobra's own would exit 0 on a mistyped subcommand.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: noSuchCommand, RunE: showHelp}
	cmd.AddCommand(children...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// adoptBuiltIns makes cobra's help and completion commands give an example and refuse a mistake, as ours do.
func adoptBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = noSuchCommand, showHelp
			for _, shell := range cmd.Commands() {
				shell.Example = fmt.Sprintf("  %s > jevctl.%s", shell.CommandPath(), strings.Replace(shell.Name(), "powershell", "ps1", 1))
			}
		case "help":
			cmd.Example = "  jevctl help router probe"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // what it cannot find is in rest
				return noSuchCommand(topic, rest)
			}
		}
	}
}
