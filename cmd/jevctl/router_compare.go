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
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/cmd/internal/stats"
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

func (a *app) printCompared(r *compare.Compared) {
	a.printf("Routed against %s: %d of %s, %s cache, seed %d", r.BaselinePair, r.Pairs, humanize.Plural(r.PlannedPairs, "pair"), r.Cache, r.Seed)
	costs := armTable("Cost", r, costFigures)
	if r.CostDifference != nil {
		costs.Note = "Routed minus baseline, on average for one run: " + interval(r.CostDifference, cost.Dollars) + ", and " + interval(r.TimeDifference, humanize.Millis) + "."
	}
	a.printf("\n%s\n\n%s\n\n%s\n", armTable("Quality", r, qualityFigures), costs, taskResultTable(r))
	a.printf("%s\n", view.Wrap(comparisonVerdict(r)))
	total := r.Baseline.Total.Cost
	total.Add(r.Routed.Total.Cost)
	footnote := "Costs are " + r.Prices.String() + ". Intervals are 95%, and hold for these tasks only." + explainMarks(total)
	if r.Uncounted != (cost.Cost{}) {
		footnote += " Warm-ups and unfinished pairs cost " + r.Uncounted.String() + " more."
	}
	a.printf("%s", view.Wrap(footnote))
}

// armFigure is one arm's side of a row. A row in which both arms have none is left out.
type armFigure struct {
	name, text string
	none       bool
}

func armCount(name string, n int) armFigure { return armFigure{name, humanize.Count(n), n == 0} }

// armTable has a column for each arm.
func armTable(title string, r *compare.Compared, figures func(arm compare.ArmResult, runs int) []armFigure) view.Table {
	t := view.Table{Title: title, Evidence: r.Evidence, Align: "lrr", Header: []string{"", "baseline", "routed"}}
	routed := figures(r.Routed, r.Pairs)
	for i, baseline := range figures(r.Baseline, r.Pairs) {
		if !baseline.none || !routed[i].none {
			t.Add(baseline.name, baseline.text, routed[i].text)
		}
	}
	return t
}

func qualityFigures(arm compare.ArmResult, runs int) []armFigure {
	accepted := fmt.Sprintf("%d of %d (%s to %s)", arm.Outcomes[compare.Accepted], runs, humanize.Percent(&arm.Accepted.Low), humanize.Percent(&arm.Accepted.High))
	figures := []armFigure{{name: "accepted", text: accepted}}
	for _, outcome := range []compare.Outcome{compare.FailedCheck, compare.Unchecked, compare.CodexFailed, compare.TimedOut} {
		figures = append(figures, armCount(string(outcome), arm.Outcomes[outcome]))
	}
	return append(figures, armCount("corrections", arm.Corrections), armCount("takeovers", arm.Takeovers))
}

func costFigures(arm compare.ArmResult, _ int) []armFigure {
	figures := []armFigure{{name: "in all", text: arm.Total.Cost.String()}}
	for _, purpose := range []report.Purpose{report.Work, report.Verification, report.Jev, report.Guardian, report.Other} {
		figures = append(figures, armFigure{"  " + string(purpose), arm.ByPurpose[purpose].Cost.String(), arm.ByPurpose[purpose].Calls == 0})
	}
	figures = append(figures, armFigure{name: "on runs not accepted", text: arm.NotAccepted.String()})
	for _, tier := range append(config.TierNames(), report.NoTier) {
		figures = append(figures, armCount("calls on "+tier, arm.Tiers[tier]))
	}
	return append(figures,
		armCount("switches", arm.Switches), armCount("calls on Jev's choice", arm.ByJev), armCount("fallbacks", arm.Fallbacks),
		armFigure{name: "input from the cache", text: humanize.Percent(arm.ByPurpose[report.Work].CacheHit())},
		armFigure{name: "time", text: humanize.Millis(arm.MS)})
}

func interval(i *stats.Interval, word func(float64) string) string {
	signed := func(n float64) string { return strings.Replace("+"+word(n), "+-", "-", 1) }
	return fmt.Sprintf("%s (%s to %s)", signed(i.Value), signed(i.Low), signed(i.High))
}

func taskResultTable(r *compare.Compared) view.Table {
	t := view.Table{Title: "By task", Evidence: r.Evidence, Align: "lrrrr", Header: []string{"", "baseline", "cost", "routed", "cost"}}
	for _, task := range r.Tasks {
		accepted := func(arm compare.ArmResult) string {
			return fmt.Sprintf("%d of %d", arm.Outcomes[compare.Accepted], task.Pairs)
		}
		if task.Pairs > 0 {
			t.Add(task.Name, accepted(task.Baseline), task.Baseline.Total.Cost.String(), accepted(task.Routed), task.Routed.Total.Cost.String())
		}
	}
	return t
}

func comparisonVerdict(r *compare.Compared) string {
	amount := func(sign float64) string {
		usd := sign * (r.Routed.Total.Cost.USD - r.Baseline.Total.Cost.USD)
		return fmt.Sprintf("%s (%s)", cost.Dollars(usd), humanize.Percent(stats.Ratio(usd, r.Baseline.Total.Cost.USD)))
	}
	switch r.Verdict {
	case compare.Unfinished:
		return "No verdict until every pair has run: a comparison that is stopped early can show anything."
	case compare.NeverRouted:
		return "No verdict: no call ran on Jev's choice, so there was no routing to compare. `jevctl doctor` checks Jev."
	case compare.WorseQuality:
		return "Routing did worse: fewer of its runs were accepted. A lower cost would not make up for that."
	case compare.NoneAccepted:
		return "No run was accepted in either arm, so the costs say nothing. Try the checks by hand."
	case compare.Saved:
		return "Routing saved " + amount(-1) + " on these tasks at list prices, and no fewer of its runs were accepted."
	case compare.Lost:
		return "Routing lost " + amount(1) + " on these tasks at list prices."
	case compare.UnknownCost:
		return "No verdict: the cost of some calls is unknown. A missing price can go into prices.toml; then run this again, which spends nothing."
	}
	return "No verdict: these runs cannot tell the two costs apart. More tasks or repeats would narrow the interval."
}
