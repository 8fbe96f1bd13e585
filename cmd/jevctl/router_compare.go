package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/compare"
	"jevctl/cmd/internal/report/view"
	"jevctl/installer"
)

func newRouterCompare(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare FILE",
		Short: "Run your tasks routed and on the baseline, and measure the difference",
		Long: `Have Codex do each task in a copy of its project, routed and on the fixed
baseline, in random order, and put both to the same checks. This spends real
tokens, so it first says what it will run. Run it again to resume, or to see a
finished result; change the seed to start over.

  seed = 1          # these four are optional
  repeats = 3
  cache = "cold"    # or "warm": the task follows an earlier turn
  timeout = "30m"

  [[task]]
  name = "empty input"
  dir = "~/src/parser"      # in a git work tree; the default is this file's folder
  revision = "v1.4.0"       # the default is the files as they are
  setup = ["npm ci"]        # runs in each copy, outside the sandbox
  prompt = "Make parse() return null for empty input."
  checks = ["npm test"]`,
		Example: `  jevctl router compare tasks.toml
  jevctl router compare tasks.toml --yes --json`,
		Args: exactly(1, "one argument, the task file"),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "run without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		prices, err := cost.Load(a.home)
		if err != nil {
			return err
		}
		c, err := compare.Open(cmd.Context(), a.home, args[0])
		if err != nil {
			return err
		}
		var unfinished error
		if len(c.Pending()) > 0 {
			a.notef("%s", comparisonPlan(c, prices))
			unfinished = a.finishComparison(cmd.Context(), c, *yes)
		} else {
			a.notef("This comparison has already run, on the files as they were then. Change the seed to run it anew.")
		}
		result, err := c.Result(prices)
		if err == nil && result.Pairs > 0 {
			err = a.printResult(result, func() { a.printCompared(result) })
		}
		return errors.Join(unfinished, err)
	}
	return a.withJSON(cmd, "print every figure as JSON")
}

func comparisonPlan(c *compare.Comparison, prices cost.Table) string {
	var plan strings.Builder
	for _, t := range c.File.Tasks {
		fmt.Fprintf(&plan, "%q in a copy of %s\n", t.Name, strings.TrimSuffix(t.Dir+" at "+t.Revision, " at "))
		for _, command := range t.Setup {
			fmt.Fprintf(&plan, "  setup, outside the sandbox: %q\n", command)
		}
		for _, command := range t.Checks {
			fmt.Fprintf(&plan, "  check: %q\n", command)
		}
	}
	s := c.Settings
	text := fmt.Sprintf("%d of %s of Codex to go, on your account, each for up to %s. Each task runs %s routed (%s scope, sending Jev the %s) and as often on %s, "+
		"with a %s cache, in the order of seed %d. verify.mode is %s.", len(c.Pending()), humanize.Plural(len(c.Runs()), "run"), c.File.Timeout,
		humanize.Plural(c.File.Repeats, "time"), s.Router.Scope, s.Router.Send, c.Baseline, c.File.Cache, c.File.Seed, s.Verify.Mode)
	if from := prices.Price(c.Baseline.Model).AssumedFrom; from != "" {
		text += " " + c.Baseline.Model + " has no published price, and is assumed to cost what " + from + " does. You can add its price to prices.toml afterwards."
	}
	return plan.String() + view.Wrap(text)
}

func (a *app) finishComparison(ctx context.Context, c *compare.Comparison, yes bool) error {
	// Without its hooks a routed run would be neither verified nor charged for it.
	if c.Settings.Verify.Mode != config.ModeOff {
		if err := installer.CheckHooks(ctx, a.home); err != nil {
			return err
		}
	}
	if !yes && !a.confirm("Run them?") {
		return hint.With(errors.New("nothing was run"), "add --yes to run them")
	}
	asker, err := a.liveJev(ctx, c.Settings.Jev)
	if err != nil {
		return err
	}
	total, meter := len(c.Pending()), a.meter("runs")
	defer meter.clear()
	meter.show(0, total)
	err = c.Finish(ctx, asker, func(run compare.Run, outcome compare.Outcome) {
		meter.clear()
		a.notef("%q, %s: %s", c.File.Tasks[run.Task].Name, run.Arm, outcome)
		meter.show(total-len(c.Pending()), total)
	})
	if ctx.Err() != nil {
		return hint.With(errors.New("interrupted"), "run the same command to resume")
	}
	return err
}
