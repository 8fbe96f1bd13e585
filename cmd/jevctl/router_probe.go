package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/proof"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/probe"
	"jevctl/cmd/internal/status"
	"jevctl/installer"
)

func newRouterProbe(a *app) *cobra.Command {
	var yes, asJSON bool
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Prove that your Codex and account can switch models within a tool loop",
		Long: `Take one short thread from the baseline to each other tier and back, with your
own Codex and account, read-only in a scratch folder. It spends a little of your
quota, says how much, and asks first. Jev is not involved.

Each item passes, fails or is not observable. "jevctl router enable" needs a
probe in which nothing failed.`,
		Example: "  jevctl router probe\n  jevctl router probe --yes --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := home.Locate()
			if err != nil {
				return err
			}
			planned, err := probe.Plan(cmd.Context(), h)
			if err != nil {
				return err
			}
			a.noteSpending(planned)
			if !yes && !a.confirm("Run the probe?") {
				return hint.With(errors.New("the probe was not run"), "pass --yes to agree to this spending")
			}
			result, err := planned.Run(cmd.Context(), func(loop proof.Loop) {
				if !asJSON {
					a.printLoop(loop)
				}
			})
			if err == nil && asJSON {
				err = a.printJSON(result)
			}
			if err != nil {
				return err
			}
			if err := result.Err(); err != nil {
				return hint.With(err, "run it again, or drop that tier: `jevctl config set router.tiers.TIER.efforts '[]'`")
			}
			a.notef("The probe passed. Next: %s", afterProbe(cmd.Context(), h))
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before spending")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func (a *app) noteSpending(p *probe.Probe) {
	a.notef("The probe will make about these calls on your Codex account, each of some %s input tokens:", humanize.Tokens(int64(probe.TokensPerCall)))
	a.notef("  %2d on %s (the baseline)", probe.CallsOnBaseline*len(p.Targets), p.Baseline)
	for _, target := range p.Targets {
		a.notef("  %2d on %s (%s)", probe.CallsOnTarget, target.Pair, target.Tier)
	}
	for _, excluded := range p.Excluded {
		a.notef("It leaves out %s, which the router never offers: %s.", excluded.Pair, excluded.Reason)
	}
}

func (a *app) printLoop(loop proof.Loop) {
	a.printf("%s (%s)", loop.Tier, loop.Pair)
	for _, check := range loop.Checks {
		a.printf("%s", strings.TrimRight(fmt.Sprintf("  %-16s%-16s%s", check.Item, check.Verdict, check.Detail), " "))
	}
}

// afterProbe names the trust in the hooks where `router enable` would refuse without it.
func afterProbe(ctx context.Context, h home.Home) string {
	const enable = "run `jevctl router enable`."
	if s := status.Read(ctx, h); !s.HooksTrusted && s.Settings != nil && s.Settings.Verify.Mode != config.ModeOff {
		return "trust jevctl's hooks:\n  " + installer.TrustStep + ".\nThen " + enable
	}
	return enable
}
