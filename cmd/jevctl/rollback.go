package main

import (
	"context"

	"github.com/spf13/cobra"

	"jevctl/installer"
	"jevctl/installer/plan"
)

func newRollback(a *app) *cobra.Command {
	var options installer.RollbackOptions
	var dryRun bool
	cmd := command("rollback", "Undo all that jevctl installed", func(ctx context.Context) error {
		return a.carryOut(ctx, a.home, !dryRun, func() (*plan.Plan, error) { return installer.Rollback(ctx, a.home, options) })
	})
	cmd.Long = "Take jevctl out of Codex's files and remove its service, at once. Your own edits to those\n" +
		"files stay, and so do jevctl's settings, records, backups and key. It needs no agent and no network."
	cmd.Example = "  jevctl rollback --dry-run\n  jevctl rollback"
	cmd.SuggestFor = []string{"uninstall", "remove"}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan and change nothing")
	cmd.Flags().BoolVar(&options.Now, "now", false, "leave no forwarder, so that open Codex threads hang until they are resumed")
	cmd.Flags().BoolVar(&options.Purge, "purge", false, "also delete the settings, records, backups and key")
	return cmd
}
