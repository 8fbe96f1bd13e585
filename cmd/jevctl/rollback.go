package main

import (
	"github.com/spf13/cobra"

	"jevctl/installer"
	"jevctl/installer/plan"
)

func newRollback(a *app) *cobra.Command {
	var options installer.RollbackOptions
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "rollback",
		Short: "Undo all that jevctl installed",
		Long: "Take jevctl out of Codex's files and remove its service, at once. Your own edits to those\n" +
			"files stay, and so do jevctl's settings, records, backups and key. It needs no agent and no network.",
		Example:    "  jevctl rollback --dry-run\n  jevctl rollback",
		SuggestFor: []string{"uninstall", "remove"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.carryOut(cmd.Context(), a.home, !dryRun, func() (*plan.Plan, error) { return installer.Rollback(cmd.Context(), a.home, options) })
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan and change nothing")
	cmd.Flags().BoolVar(&options.Now, "now", false, "leave no forwarder, so that open Codex threads hang until they are resumed")
	cmd.Flags().BoolVar(&options.Purge, "purge", false, "also delete the settings, records, backups and key")
	return cmd
}
