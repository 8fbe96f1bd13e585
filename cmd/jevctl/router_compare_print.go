package main

import (
	"fmt"
	"strings"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/compare"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/report/view"
	"jevctl/cmd/internal/stats"
)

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
