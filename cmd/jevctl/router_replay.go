package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/cost"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/replay"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/cmd/internal/stats"
	"jevctl/installer"
)

func newRouterReplay(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Price Codex's own history, and estimate what routing would have cost",
		Long: `Read the threads that Codex has kept and show what they cost, with Guardian's
share by kind of review. This needs no install and no key, and sends nothing.

With --send, the threads also go through the router, which asks Jev, and are
priced again as it would have routed them, with Jev and the judge. The model
that you really ran is the baseline. The result is an estimate: another model
uses other tokens.`,
		Example: `  jevctl router replay
  jevctl router replay --since 7d --send request`,
	}
	period := periodFlags(cmd, "30d")
	send := cmd.Flags().String("send", "", "ask Jev, and consent to send it the `facts` of each call, or with \"request\" your requests too")
	scopes := cmd.Flags().StringSlice("scope", nil, "estimate under this `scope`, turn or call, or both with a comma (default: router.scope)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		meter := a.meter("threads")
		o := replay.Options{CodexHome: a.home.Codex, Period: *period, Progress: meter.set}
		if o.Prices, err = cost.Load(a.home); err != nil {
			return err
		}
		if *send != "" || *scopes != nil {
			if o.Estimator, err = a.estimator(cmd.Context(), config.Send(*send), *scopes); err != nil {
				return err
			}
		}
		result, err := replay.Replay(cmd.Context(), o)
		meter.clear()
		if err != nil {
			return err
		}
		for _, problem := range result.Unreadable {
			a.notef("jevctl: warning: not all counted: %s", problem)
		}
		return a.printResult(result, func() { a.printReplay(result) })
	}
	return a.withJSON(cmd, "print every figure as JSON")
}

func (a *app) estimator(ctx context.Context, send config.Send, scopeNames []string) (*replay.Estimator, error) {
	if send != config.SendFacts && send != config.SendRequest {
		return nil, usageError{fmt.Errorf("--send is %q, but must be facts or request", send)}
	}
	var scopes []config.Scope
	for _, name := range scopeNames {
		scope := config.Scope(name)
		if scope != config.ScopeTurn && scope != config.ScopeCall {
			return nil, usageError{fmt.Errorf("--scope is %q, but must be turn or call", name)}
		}
		scopes = append(scopes, scope)
	}
	settings, err := installer.Settings(a.home)
	if err != nil {
		return nil, err
	}
	settings.Router.Send = send
	catalogue, err := installer.Catalogue(ctx, a.home)
	if err != nil {
		return nil, err
	}
	asker, err := a.liveJev(ctx, settings.Jev)
	if err != nil {
		return nil, err
	}
	if send == config.SendFacts {
		a.notef("%s", router.FactsAreBlind)
	}
	return replay.NewEstimator(settings, scopes, catalogue, asker), nil
}

func (a *app) printReplay(r *replay.Replayed) {
	history := r.History
	if history.Total.Calls == 0 {
		a.printf("No calls in this period, in the threads under %s.", a.home.Codex)
		return
	}
	a.printf("Codex's history: %s, %s, cost %s", humanize.Plural(history.Threads, "thread"), humanize.Plural(history.Total.Calls, "call"), history.Total.Cost)
	if e := r.Estimate; e != nil && e.Calls == 0 {
		a.printf("\nNone of these calls could be routed: routing needs Codex's own model provider.")
	} else if e != nil {
		a.printEstimate(e)
	}
	a.printf("\n%s\n\n%s", view.ModelTable(history.Models), guardianTable(history))
	footnote := "Costs are " + r.Prices.String() + ", at the model that Codex asked for." + explainMarks(history.Total.Cost)
	if r.Estimate == nil {
		footnote += " With a key, `--send request` adds an estimate of routing."
	}
	a.printf("\n%s", view.Wrap(footnote))
}

// explainMarks returns a sentence, after a space, for each mark that a sum is printed with.
func explainMarks(sum cost.Cost) (text string) {
	if sum.Unknown() > 0 {
		text += " A + marks a sum that leaves out " + view.Unknowns(sum) + "."
	}
	if sum.Assumed > 0 {
		text += " A " + cost.AssumedMark + " marks a sum that rests on an assumed price."
	}
	return text
}

func guardianTable(h *replay.History) view.Table {
	t := view.UseTable("Guardian by kind of review", "kind", "reviews")
	for _, kind := range view.MostFirst(h.Reviews) {
		t.Add(view.UseCells(h.Guardian[kind], string(kind), humanize.Count(h.Reviews[kind]))...)
	}
	guardian := h.ByPurpose[report.Guardian]
	t.Note = fmt.Sprintf("Guardian made %s of the calls and used %s of the input tokens. `jevctl preflight replay` shows how many reviews could be avoided.",
		humanize.Percent(stats.Ratio(guardian.Calls, h.Total.Calls)), humanize.Percent(stats.Ratio(guardian.Input, h.Total.Input)))
	return t
}

func (a *app) printEstimate(e *replay.Estimate) {
	change := func(routed cost.Cost) string {
		if routed.NoPrice != e.Baseline.NoPrice || e.Baseline.USD == 0 {
			return routed.String()
		}
		return fmt.Sprintf("%s (%+.0f%%)", routed, 100*(routed.USD/e.Baseline.USD-1))
	}
	for _, p := range e.Policies {
		ends := []cost.Cost{p.CacheKept, p.CacheLost}
		slices.SortFunc(ends, func(a, b cost.Cost) int { return cmp.Compare(a.USD, b.USD) })
		t := view.Table{Title: fmt.Sprintf("Routed by %s", p.Scope), Evidence: replay.EstimateLabel, Align: "ll"}
		t.Add("as you ran them", fmt.Sprintf("%s for %s, mostly on %s", e.Baseline, humanize.Plural(e.Calls, "call"), e.BaselineModel))
		t.Add("estimate", fmt.Sprintf("%s, of which Jev %s and the judge %s", change(p.CacheKept), p.Jev, p.Judge))
		t.Add("range", fmt.Sprintf("%s to %s, as switches keep or lose the cache", change(ends[0]), change(ends[1])))
		t.Add("switches", humanize.Count(p.Switches))
		t.Add("furthest behind", fmt.Sprintf("%s, where the balance allows %s", cost.Dollars(p.MostBehindUSD), cost.Dollars(e.BoundUSD)))
		a.printf("\n%s\n\n%s", t, view.CountTable("Where the calls would have run", e.Evidence, p.Pairs, e.Calls))
		if len(p.Reasons) > 0 {
			a.printf("\n%s", view.CountTable("Calls that Jev would not have decided", e.Evidence, p.Reasons, e.Calls))
		}
	}
	a.printf("\n%s", view.Wrap("The estimate assumes that every model uses the same tokens and does as well. "+
		"Once routing is on, `jevctl report` measures that against a control group."))
}
