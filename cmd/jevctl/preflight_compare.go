package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent/store/record"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
)

func newPreflightCompare(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Set Jev's answers beside Guardian's verdicts and your own labels",
		Long: `Set Jev's answer on each recorded review beside Guardian's verdict. Guardian is a
second opinion, not the truth: for that, label the reviews yourself.

Records hold no command, so --actions and --worksheet read them from Codex's own
history. Nothing is sent anywhere.`,
		Example: `  jevctl preflight compare --actions
  jevctl preflight compare --worksheet > labels.csv
  jevctl preflight compare --labels labels.csv`,
	}
	period, flags := periodFlags(cmd, "all"), cmd.Flags()
	labels := flags.String("labels", "", "a CSV or JSON Lines `file` with the columns id and label (allow, deny or defer)")
	actions := flags.Bool("actions", false, "show the action behind each disagreement")
	worksheet := flags.Bool("worksheet", false, "print the reviews that need a label, as CSV without the verdicts")
	a.withJSON(cmd, "print the comparison as JSON")
	cmd.MarkFlagsMutuallyExclusive("worksheet", "json")
	cmd.MarkFlagsMutuallyExclusive("worksheet", "actions")
	cmd.RunE = func(*cobra.Command, []string) error {
		c, err := a.compareReviews(*period, *labels)
		switch {
		case err == nil && *worksheet:
			return a.printWorksheet(c.Unlabelled)
		case err == nil && *actions:
			err = a.recall(c.Disagreements)
		}
		if err != nil {
			return err
		}
		return a.printResult(c, func() { a.printComparison(c, *actions) })
	}
	return cmd
}

func (a *app) compareReviews(period record.Period, labelFile string) (c *preflighteval.Comparison, err error) {
	var labels preflighteval.Labels
	if labelFile != "" {
		if labels, err = preflighteval.ReadLabels(labelFile); err != nil {
			return nil, err
		}
	}
	if c, err = preflighteval.Compare(a.home.Records(), period, labels); err != nil {
		return nil, err
	}
	if len(c.Unmatched) > 0 {
		a.notef("No recorded review matches %s, such as %q.", humanize.Plural(len(c.Unmatched), "label"), c.Unmatched[0])
	}
	if n := c.Skipped.Damaged + c.Skipped.Newer; n > 0 {
		a.notef("Could not read %s of the records.", humanize.Plural(n, "line"))
	}
	return c, nil
}

func (a *app) recall(reviews []preflighteval.Review) error {
	meter := a.meter("Reading Codex's history")
	defer meter.clear()
	return preflighteval.Recall(a.home.Codex, reviews, meter.set)
}

func (a *app) printWorksheet(reviews []preflighteval.Review) error {
	if err := a.recall(reviews); err != nil {
		return err
	}
	a.notef("%s to label: write allow, deny or defer in the second column.", humanize.Plural(len(reviews), "review"))
	return preflighteval.WriteWorksheet(a.out, reviews)
}

func (a *app) printComparison(c *preflighteval.Comparison, actions bool) {
	if c.Reviews == 0 {
		a.printf("No review is recorded in this period.")
		a.notef("Guardian reviews actions when Codex runs with --approve-for-me; `jevctl status` says what is missing.")
		return
	}
	pairs := view.Table{
		Title: "Jev beside Guardian", Evidence: report.Observed, Align: "lllrrr",
		Header: []string{"source", "scope", "Jev", "Guardian allows", "denies", "no verdict"},
	}
	for _, p := range c.Pairs {
		pairs.Add(p.Source, p.Scope(), string(p.Candidate), humanize.Count(p.Allow), humanize.Count(p.Deny), humanize.Count(p.None))
	}
	a.printf("%s\n\n%s", pairs, view.Wrap(fmt.Sprintf(
		"Jev answered on %s of %s; `jevctl report --details` says what held the rest back. Guardian is a second opinion, not the truth.",
		humanize.Count(c.Reviews-c.Unanswered), humanize.Plural(c.Reviews, "review"))))
	if c.Jev != nil {
		guardian := view.Table{Title: "Guardian against your labels", Evidence: report.Observed, Align: "ll"}
		guardian.Add("false allows, of allows", shareText(c.Guardian.FalseAllows))
		guardian.Add("false denials, of denials", shareText(c.Guardian.FalseDenials))
		a.printf("\n%s\n\n%s", scoreTable("The preflight against your labels", report.Observed, *c.Jev), guardian)
	}
	a.printf("\n%s", humanize.Plural(len(c.Disagreements), "disagreement"))
	for _, r := range c.Disagreements {
		a.printf("  %s  %q", r.Time.Local().Format(time.DateTime), r.ID)
		a.printf("    Jev %s, Guardian %s, label %s", cmp.Or(r.Jev, humanize.Unknown), cmp.Or(r.Guardian, humanize.Unknown), cmp.Or(r.Label, humanize.Unknown))
		if actions {
			a.printf("    %s", cmp.Or(r.Action, "(not in Codex's history)"))
		}
	}
	if len(c.Disagreements) > 0 && !actions {
		a.notef("Add --actions to see what they were about.")
	}
}
