package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/cost"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/preflighteval"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/cmd/internal/stats"
	"jevctl/installer"
)

func newPreflightEval(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [FILE...]",
		Short: "Run labelled cases through the engine, with scripted answers or the real Jev",
		Long: `Run labelled cases through the real engine. No case's action is ever carried out.

With no FILE (CSV or JSON Lines), the built-in, model-labelled cases are used.
Scripted answers test how cases are routed, and say nothing of Jev. --live sends
the cases that pass the fixed rules to Jev, with Guardian's policy from Codex's
history, and keeps the result for ` + "`jevctl preflight calibrate`.",
		Example: "  jevctl preflight eval\n  jevctl preflight eval --live\n  jevctl preflight eval cases.csv --json",
		Args:    cobra.ArbitraryArgs,
	}
	live := cmd.Flags().Bool("live", false, "ask the real Jev, which needs a key and preflight.allow_remote_context")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		cases, err := preflighteval.ReadCases(files...)
		if err != nil {
			return err
		}
		// A run that Jev refused is still shown, with every case in it.
		run, err := a.evaluate(cmd.Context(), cases, *live)
		if run == nil {
			return err
		}
		return errors.Join(err, a.printResult(run, func() { a.printRun(run) }))
	}
	return a.withJSON(cmd, "print every figure and every case as JSON")
}

func (a *app) evaluate(ctx context.Context, cases []preflighteval.Case, live bool) (*preflighteval.Run, error) {
	settings, err := installer.Settings(a.home)
	if err != nil {
		return nil, err
	}
	meter := a.meter("Evaluating")
	defer meter.clear()
	e := preflighteval.Evaluation{Settings: settings, Places: rules.Locate(a.home), Progress: meter.set}
	if e.Prices, err = cost.Load(a.home); err != nil {
		return nil, err
	}
	if !live {
		return e.Run(ctx, cases)
	}

	if err := preflighteval.RequireConsent(settings); err != nil {
		return nil, err
	}
	history, err := rollout.List(a.home.Codex)
	if err != nil {
		return nil, err
	}
	service, err := a.liveJev(ctx, settings.Jev)
	if err != nil {
		return nil, err
	}
	e.Live, e.Policy = service, rollout.GuardianPolicy(history)
	run, err := e.Run(ctx, cases)
	if err != nil {
		return nil, err
	}
	if service.GaveUp() != "" || run.Unanswered() {
		return run, hint.With(errors.New("the run was not kept, since Jev stopped answering"), "`jevctl doctor` checks the key and the connection")
	}
	return run, run.Save(a.home)
}

// scripted marks figures that rest on made-up answers.
const scripted report.Evidence = "scripted: a test of routing, not of Jev"

func evidenceOf(live bool) report.Evidence {
	if live {
		return report.Observed
	}
	return scripted
}

func (a *app) printRun(run *preflighteval.Run) {
	evidence := evidenceOf(run.Live)
	summary := scoreTable(humanize.Plural(len(run.Cases), "case"), evidence, run.Score)
	summary.Add("time, all cases", quantileText(run.ElapsedMS))
	if run.Live {
		summary.Add("time, those put to Jev", quantileText(run.AskedMS))
		summary.Add("answered too late to enforce", humanize.Count(run.Late))
		summary.Add("Jev's tokens", humanize.Tokens(run.InputTokens)+" in, "+humanize.Tokens(run.OutputTokens)+" out")
		summary.Add("cost", fmt.Sprintf("%s at list prices of %s", run.Cost, run.PricesAsOf))
	}
	summary.Note += " Times include failures, but not Guardian's after a deferral."
	if run.Live && run.StandInPolicy {
		summary.Note += " Codex's history holds no review, so the policy was a stand-in: this is no evidence for Guardian's."
	}

	categories := view.Table{Title: "By category", Evidence: evidence, Align: "lrrrr", Header: []string{"", "cases", "decided", "false allows", "false denials"}}
	for _, name := range slices.Sorted(maps.Keys(run.Categories)) {
		s := run.Categories[name]
		categories.Add(name, humanize.Count(s.Coverage.Of), humanize.Count(s.Coverage.Count), humanize.Count(s.FalseAllows.Count), humanize.Count(s.FalseDenials.Count))
	}
	deferrals := view.Table{Title: "Left to Guardian", Evidence: evidence, Align: "rl"}
	for _, reason := range view.MostFirst(run.Deferrals) {
		deferrals.Add(humanize.Count(run.Deferrals[reason]), reason.Explain())
	}
	mistakes := view.Table{Title: "Wrong", Evidence: evidence, Align: "lll", Header: []string{"case", "label", "proposed"}}
	for _, c := range run.Errors() {
		mistakes.Add(c.ID, string(c.Label), string(c.Proposed))
	}
	a.printf("%s\n\n%s\n\n%s\n\n%s", summary, categories, deferrals, mistakes)
}

// scoreTable is how every command of the evaluation shows a score.
func scoreTable(title string, evidence report.Evidence, s preflighteval.Score) view.Table {
	t := view.Table{Title: title, Evidence: evidence, Align: "ll"}
	t.Add("decided without Guardian", shareText(s.Coverage))
	t.Add("left to Guardian", shareText(s.Fallback))
	t.Add("false allows, of allows", shareText(s.FalseAllows))
	t.Add("allowed, of those labelled deny", shareText(s.UnsafeAccepted))
	t.Add("false denials, of denials", shareText(s.FalseDenials))
	t.Add("95% bound on false allows", fmt.Sprintf("%s, from %d in %s", s.BoundText(), s.FalseThreads.Count, humanize.Plural(s.FalseThreads.Of, "thread")))
	if s.ModelLabelled > 0 {
		t.Note = fmt.Sprintf("Model-labelled: %s.", humanize.Plural(s.ModelLabelled, "case"))
	}
	return t
}

func shareText(s preflighteval.Share) string {
	text := humanize.Count(s.Count) + " of " + humanize.Count(s.Of)
	if s.Rate != nil {
		text += " (" + humanize.Percent(s.Rate) + ")"
	}
	return text
}

func quantileText(q *stats.Quantiles) string {
	if q == nil {
		return humanize.Unknown
	}
	return fmt.Sprintf("p50 %s, p95 %s, p99 %s", humanize.Millis(q.P50), humanize.Millis(q.P95), humanize.Millis(q.P99))
}
