package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/store/notice"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/installer"
	"jevctl/installer/plan"
)

func newPreflightApprove(a *app) *cobra.Command {
	var wish preflighteval.Approval
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Show the evidence and the settings that would enforce; with --apply, write them",
		Long: `Show how Jev has done under Guardian's present policy, and the change of settings that
lets clear cases skip Guardian. Only --apply writes it.

With --class, the evidence is 20 reviews of that class in shadow, and none that Jev would
allow and Guardian denied. Otherwise it is your labels, from ` + "`jevctl preflight calibrate`" + `.

A new policy, or a change of the fixed rules, questions, model or host, puts the preflight
back in shadow until you approve again. ` + "`jevctl config set preflight.mode shadow`" + ` does so at once.`,
		Example: "  jevctl preflight approve --class git-local\n  jevctl preflight approve --class git-local,read --allow-proxy-enforcement --apply",
	}
	flags, apply, target := cmd.Flags(), applyFlag(cmd), targetFlag(cmd)
	flags.StringSliceVar(&wish.Classes, "class", nil, "enforce for escalations of this `class`: "+classNames())
	flags.StringSliceVar(&wish.Tools, "tool", nil, "enforce for this `tool`, exec_command or apply_patch (default: those that the holdout allowed)")
	flags.StringVar(&wish.PolicyHash, "policy-hash", "", "approve the policy with this `hash` (default: that of the latest review)")
	flags.BoolVar(&wish.AllowProxy, "allow-proxy-enforcement", false, "enforce on stock Codex, where two of the guards are inferred")
	flags.BoolVar(&wish.WithoutEvidence, "without-evidence", false, "enforce although the evidence falls short")
	cmd.MarkFlagsMutuallyExclusive("class", "tool")
	cmd.MarkFlagsMutuallyExclusive("class", "target")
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
		for _, class := range wish.Classes {
			if !slices.Contains(shell.Classes(), shell.Class(class)) {
				return usageError{fmt.Errorf("--class is %q, but the classes are %s", class, classNames())}
			}
		}
		if flags.Changed("class") && len(wish.Classes) == 0 {
			return usageError{fmt.Errorf("--class needs one of %s", classNames())}
		}
		settings, err := installer.Settings(a.home)
		if err != nil {
			return err
		}
		proposal, err := wish.Propose(a.home, settings)
		if err != nil {
			return err
		}
		for _, agreement := range proposal.Agreements {
			a.printAgreement(agreement)
		}
		for _, dropped := range slices.Concat(settings.Preflight.FastAllowClasses, settings.Preflight.FastAllowTools) {
			if !slices.Contains(slices.Concat(proposal.Preflight.FastAllowClasses, proposal.Preflight.FastAllowTools), dropped) {
				a.notef("This turns %s off until you approve it again.", dropped)
			}
		}
		if proposal.Evidence != nil {
			a.printCalibration(proposal.Evidence, report.Observed, *target)
		} else if len(wish.Classes) == 0 {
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
		err = a.carryOut(cmd.Context(), a.home, *apply, func() (*plan.Plan, error) {
			p := &plan.Plan{}
			installer.SetSettings(p, a.home, proposal.Changes...)
			return p, nil
		})
		if err != nil || !*apply {
			return err
		}
		// The user need no longer hear that these are not approved.
		return errors.Join(notice.Withdraw(a.home, preflight.NoticeTopic(proposal.PolicyHash)),
			notice.Withdraw(a.home, preflight.NoticeTopic(proposal.Preflight.ApprovedQuestionHash)))
	}
	return cmd
}

func classNames() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(shell.Classes()), "[]"), " ", ", ")
}

func (a *app) printAgreement(c *preflighteval.Agreement) {
	t := view.Table{Title: fmt.Sprintf("The class %s in shadow", c.Class), Evidence: report.Observed, Align: "rl"}
	t.Add(humanize.Count(c.Reviews), "reviews under Guardian's present policy")
	for _, reason := range slices.Sorted(maps.Keys(c.NotAsked)) {
		t.Add(humanize.Count(c.NotAsked[reason]), "  no answer: "+reason.Explain())
	}
	t.Add(humanize.Count(c.Conflicts.Of), fmt.Sprintf("answered by both Jev and Guardian (%d needed)", preflighteval.NeededReviews))
	t.Add(humanize.Count(c.JevAllows.Count), "  Jev would allow")
	t.Add(humanize.Count(c.GuardianDenies.Count), "  Guardian denied")
	t.Add(humanize.Count(c.Conflicts.Count), "  Jev would allow and Guardian denied (must be none)")
	t.Note = "This is agreement with Guardian, and not a bound on wrong allows. For a bound, label reviews and run `jevctl preflight calibrate`."
	a.printf("%s\n\n%s\n\n%s\n", t, view.Wrap("It holds "+c.Class.Holds()+"."), view.Wrap("What could go wrong: "+c.Class.Risk()))
}
