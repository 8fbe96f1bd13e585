package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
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

With --send, each call's routing state is put to Jev and the calls are priced
again as routed. That is an estimate: another model uses other tokens.`,
		Example: `  jevctl router replay
  jevctl router replay --since 7d --send facts`,
		Args: cobra.NoArgs,
	}
	period := periodFlags(cmd, "30d")
	send := cmd.Flags().String("send", "", "ask Jev, and consent to send it the `facts` of each call, or with \"request\" your requests too")
	asJSON := cmd.Flags().Bool("json", false, "print every figure as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := home.Locate()
		if err != nil {
			return err
		}
		meter := a.meter("threads")
		o := replay.ReplayOptions{CodexHome: h.Codex, Progress: meter.set}
		if o.Period, err = period(); err != nil {
			return err
		}
		if o.Prices, err = cost.Load(h); err != nil {
			return err
		}
		if *send != "" {
			if o.Router, err = a.replayRouter(cmd.Context(), h, config.Send(*send)); err != nil {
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
		if *asJSON {
			return a.printJSON(result)
		}
		a.printReplay(h, result)
		return nil
	}
	return cmd
}

func (a *app) replayRouter(ctx context.Context, h home.Home, send config.Send) (*replay.Router, error) {
	if send != config.SendFacts && send != config.SendRequest {
		return nil, usageError{fmt.Errorf("--send is %q, but must be facts or request", send)}
	}
	settings, err := config.Load(h.Config())
	// An install's settings may have excluded folders, so only their absence before one is harmless.
	if errors.Is(err, fs.ErrNotExist) && !installer.Installed(h) {
		settings, err = config.Uninstalled()
	}
	if err != nil {
		return nil, err
	}
	settings.Router.Send = send
	catalogue, err := installer.Catalogue(ctx, h)
	if err != nil {
		return nil, err
	}
	asker, err := a.liveJev(ctx, settings.Jev)
	if err != nil {
		return nil, err
	}
	return replay.NewRouter(settings, catalogue, asker)
}

func (a *app) printReplay(h home.Home, r *replay.Replayed) {
	history := r.History
	if history.Total.Calls == 0 {
		a.printf("No calls in this period, in the threads under %s.", h.Codex)
		return
	}
	a.printf("Codex's history: %s, %s, cost %s", humanize.Plural(history.Threads, "thread"), humanize.Plural(history.Total.Calls, "call"), history.Total.Cost)
	a.printf("\n%s\n\n%s", view.ModelTable(history.Models), guardianTable(history))
	footnote := "Costs are " + r.Prices.String() + ", at the model that Codex asked for."
	if unknown := view.Unknowns(history.Total.Cost); unknown != "" {
		footnote += " A + marks a sum that leaves out " + unknown + "."
	}
	if e := r.Estimate; e != nil {
		a.printf("\n%s", estimateTable(history, e))
		for _, p := range e.Policies {
			a.printf("\n%s", view.CountTable(fmt.Sprintf("Pairs under %s scope", p.Scope), e.Evidence, p.Pairs, e.Calls))
		}
		if reasons := e.Policies[0].Reasons; len(reasons) > 0 {
			a.printf("\n%s", view.CountTable("Why Jev's choice would not have run", e.Evidence, reasons, e.Calls))
		}
	} else {
		footnote += " With a key, `--send facts` adds an estimate of routing."
	}
	a.printf("\n%s", view.Wrap(footnote))
}

func guardianTable(h replay.History) view.Table {
	t := view.UseTable("Guardian by kind of review", "kind", "reviews")
	for _, kind := range slices.SortedFunc(maps.Keys(h.Reviews), func(a, b replay.ReviewKind) int {
		return cmp.Or(h.Reviews[b]-h.Reviews[a], cmp.Compare(a, b))
	}) {
		t.Add(view.UseCells(h.Guardian[kind], string(kind), humanize.Count(h.Reviews[kind]))...)
	}
	guardian := h.ByPurpose[report.Guardian]
	t.Note = fmt.Sprintf("Guardian made %s of the calls and used %s of the input tokens. The preflight can decide only sandboxed commands and patches.",
		humanize.Percent(stats.Ratio(guardian.Calls, h.Total.Calls)), humanize.Percent(stats.Ratio(guardian.Input, h.Total.Input)))
	return t
}

func estimateTable(h replay.History, e *replay.Estimate) view.Table {
	t := view.Table{
		Title: "The work's " + humanize.Plural(e.Calls, "call") + ", priced again", Evidence: replay.EstimateLabel, Align: "lrrr",
		Header: []string{"", "switches", "cache kept", "cache lost at each switch"},
		Note: "As they ran, these calls cost " + h.ByPurpose[report.Work].Cost.String() + ". The figures include Jev but not verification, " +
			"and assume the same tokens and the same results on every model. `jevctl router compare` measures instead.",
	}
	t.Add("always "+e.BaselineModel, "0", e.Baseline.String(), e.Baseline.String())
	against := func(cost cost.Cost) string {
		if cost.NoPrice > 0 || e.Baseline.NoPrice > 0 || e.Baseline.USD == 0 {
			return cost.String()
		}
		return fmt.Sprintf("%s (%+.0f%%)", cost, 100*(cost.USD/e.Baseline.USD-1))
	}
	for _, p := range e.Policies {
		t.Add(fmt.Sprintf("routed, %s scope", p.Scope), humanize.Count(p.Switches), against(p.CacheKept), against(p.CacheLost))
	}
	return t
}
