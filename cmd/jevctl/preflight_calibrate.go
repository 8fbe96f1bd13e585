package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jevctl/agent/store/record"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/installer"
)

func newPreflightCalibrate(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate",
		Short: "Propose thresholds on half of the labelled threads, and score the other half once",
		Long: `Propose thresholds on half of the labelled threads, freeze them, and score the other
half, the holdout. Later runs keep the thresholds and add new samples to the holdout.
It never changes a setting: ` + "`jevctl preflight approve`" + ` does.

The samples are your recorded reviews with --labels, and otherwise the latest
` + "`jevctl preflight eval --live`.",
		Example: "  jevctl preflight calibrate --labels labels.csv\n  jevctl preflight calibrate --target 5%",
	}
	flags, target := cmd.Flags(), targetFlag(cmd)
	labels := flags.String("labels", "", "use the recorded reviews that this CSV or JSON Lines `file` labels")
	results := flags.String("results", "", "use this `file`, saved from eval --json")
	refit := flags.Bool("refit", false, "choose the thresholds again; if they change, the holdout so far stops being evidence")
	cmd.MarkFlagsMutuallyExclusive("labels", "results")
	cmd.RunE = func(*cobra.Command, []string) error {
		settings, err := installer.Settings(a.home)
		if err != nil {
			return err
		}
		samples, live, err := a.samples(*labels, *results)
		if err != nil {
			return err
		}
		step, err := preflighteval.Calibrator{Home: a.home, Settings: settings, Live: live, Refit: *refit}.Calibrate(samples)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(struct {
				*preflighteval.Step
				Target float64 `json:"target"`
				Needed int     `json:"more_threads_needed"`
			}{step, float64(*target), step.Score.Needs(float64(*target))})
		}
		a.printCalibration(step.Calibration, evidenceOf(live), *target)
		a.notef("New in the holdout: %d. Scored earlier, and not again: %d. For other questions or another policy: %d.", step.Scored, step.Repeated, step.Unrelated)
		if live {
			a.notef("No setting was changed. `jevctl preflight approve` shows what enforcing would take.")
		} else {
			a.notef("Scripted answers are no evidence, so nothing was kept.")
		}
		return nil
	}
	return a.withJSON(cmd, "print the calibration as JSON")
}

func (a *app) samples(labels, results string) (samples []preflighteval.Sample, live bool, err error) {
	if labels == "" {
		return preflighteval.ReadSamples(a.home, results)
	}
	c, err := a.compareReviews(record.Period{}, labels)
	if err != nil {
		return nil, false, err
	}
	return c.Samples, true, nil
}

func (a *app) printCalibration(c *preflighteval.Calibration, evidence report.Evidence, target percentage) {
	thresholds := view.Table{Title: "Thresholds frozen on " + c.Frozen.Local().Format(time.DateOnly), Evidence: evidence, Align: "ll"}
	for _, s := range preflighteval.ThresholdSettings(c.Thresholds) {
		thresholds.Add(s.Key, s.Value)
	}
	thresholds.Note = fmt.Sprintf("They allow %s in the calibration split, none falsely. Policy %.12s, questions %.12s.",
		shareText(c.Fit.Coverage), c.PolicyHash, c.QuestionHash)

	score := c.Holdout()
	holdout, verdict := scoreTable("Holdout", evidence, score), "met"
	if more := score.Needs(float64(target)); more > 0 {
		verdict = fmt.Sprintf("needs %s with a right allow", humanize.Plural(more, "more thread"))
	}
	holdout.Add("target of "+target.String(), verdict)
	a.printf("%s\n\n%s\n", thresholds, holdout)
}

// A percentage is a share of 1 that users write as "1%".
type percentage float64

func targetFlag(cmd *cobra.Command) *percentage {
	target := percentage(0.01)
	cmd.Flags().Var(&target, "target", "the bound on false allows that you want to reach")
	return &target
}

func (p *percentage) Set(text string) error {
	// Without the sign, 0.05 could mean 5% or 0.05%.
	number, signed := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := value >= 0.001 && value < 100; !signed || err != nil || !inRange {
		return errors.New("write a percentage from 0.001% to below 100%, with its sign")
	}
	*p = percentage(value / 100)
	return nil
}

func (p *percentage) String() string { return fmt.Sprintf("%.6g%%", float64(*p)*100) }

func (*percentage) Type() string { return "percentage" }
