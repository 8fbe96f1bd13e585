package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/codex/review"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/cmd/internal/report"
	"jevctl/installer"
	"jevctl/installer/plan"
)

func newPreflightApprove(a *app) *cobra.Command {
	var wish preflighteval.Approval
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Show the evidence and the settings that would enforce; with --apply, write them",
		Long: `Show the live holdout for Guardian's present policy and Jev's present questions,
and the change of settings that lets clear cases skip Guardian. Only --apply writes it.

A new policy, question set, model or host puts the preflight back in shadow until
you approve again. ` + "`jevctl config set preflight.mode shadow`" + ` does so at once.`,
		Example: "  jevctl preflight approve\n  jevctl preflight approve --allow-proxy-enforcement --apply",
		Args:    cobra.NoArgs,
	}
	flags, apply, target := cmd.Flags(), applyFlag(cmd), targetFlag(cmd)
	flags.StringSliceVar(&wish.Tools, "tool", nil, "enforce for this `tool`, exec_command or apply_patch (default: those that the holdout allowed)")
	flags.StringVar(&wish.PolicyHash, "policy-hash", "", "approve the policy with this `hash` (default: that of the latest review)")
	flags.BoolVar(&wish.AllowProxy, "allow-proxy-enforcement", false, "enforce on stock Codex, where two of the guards are inferred")
	flags.BoolVar(&wish.WithoutEvidence, "without-evidence", false, "enforce although no live holdout meets the target")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		wish.Target, wish.PolicyHash = float64(*target), strings.ToLower(wish.PolicyHash)
		if sum, err := hex.DecodeString(wish.PolicyHash); err != nil || len(sum) != 32 && len(sum) != 0 {
			return usageError{errors.New("--policy-hash needs all 64 hex digits")}
		}
		for _, tool := range wish.Tools {
			if tool != review.ToolExec && tool != review.ToolPatch {
				return usageError{fmt.Errorf("--tool is %q, but only %s and %s can be decided", tool, review.ToolExec, review.ToolPatch)}
			}
		}
		h, settings, err := settingsOrDefault()
		if err != nil {
			return err
		}
		proposal, err := wish.Propose(h, settings)
		if err != nil {
			return err
		}
		if proposal.Evidence != nil {
			a.printCalibration(proposal.Evidence, report.Observed, *target)
		} else {
			a.printf("Jev has not been tested against this version of Guardian's policy (%.12s).\n", proposal.PolicyHash)
		}
		explain := func() {
			for _, obstacle := range proposal.Obstacles {
				a.notef("Not ready: %v.\n  Next: %s.", obstacle, hint.Next(obstacle))
			}
		}
		if *apply && len(proposal.Obstacles) > 0 {
			explain()
			return errReported
		}
		defer explain()
		return a.carryOut(cmd.Context(), h, *apply, func() (*plan.Plan, error) {
			p := &plan.Plan{}
			installer.SetSettings(p, h, proposal.Changes...)
			return p, nil
		})
	}
	return cmd
}
