package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/store/proof"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/probe"
)

func newRouterProbe(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Prove that your Codex and account can switch models within a tool loop",
		Long: `Take one short thread from Codex's default model to each other tier and back,
with your own account, read-only in a scratch folder. It spends a little of your
quota, says how much, and asks first. Jev is not involved.

Each item passes, fails or is not observable. With router.scope call,
"jevctl router enable" needs a probe in which nothing failed.`,
		Example: "  jevctl router probe\n  jevctl router probe --yes --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			planned, err := probe.Plan(cmd.Context(), a.home)
			if err != nil {
				return err
			}
			a.noteSpending(planned)
			if !yes && !a.confirm("Run the probe?") {
				return hint.With(errors.New("the probe was not run"), "pass --yes to agree to this spending")
			}
			result, err := planned.Run(cmd.Context(), func(loop proof.Loop) {
				if !a.json {
					a.printLoop(loop)
				}
			})
			if err == nil && a.json {
				err = a.printJSON(result)
			}
			if err != nil {
				return err
			}
			if err := result.Err(); err != nil {
				return hint.With(err, "run it again, or drop that tier: `jevctl config set router.tiers.TIER.efforts '[]'`")
			}
			if result.LosesReasoning() {
				a.notef("A switch inside a tool loop loses the model's reasoning so far. We recommend `jevctl config set router.scope turn`.")
			}
			a.notef("The probe passed. Next: run `jevctl router enable`.")
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before spending")
	return a.withJSON(cmd, "print the result as JSON")
}

func (a *app) noteSpending(p *probe.Probe) {
	a.notef("The probe will make about these calls on your Codex account, each of some %s input tokens:", humanize.Tokens(int64(probe.TokensPerCall)))
	a.notef("  %2d on %s (the baseline)", probe.CallsOnBaseline*len(p.Targets), p.Baseline)
	for _, target := range p.Targets {
		a.notef("  %2d on %s (%s)", probe.CallsOnTarget, target.Pair, target.Tier)
	}
}

func (a *app) printLoop(loop proof.Loop) {
	a.printf("%s (%s)", loop.Tier, loop.Pair)
	for _, check := range loop.Checks {
		a.printf("%s", strings.TrimRight(fmt.Sprintf("  %-16s%-16s%s", check.Item, check.Verdict, check.Detail), " "))
	}
}
