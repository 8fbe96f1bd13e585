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
	a.printf("\n%s\n\n%s\n\n%s\n", qualityTable(r), costTable(r), taskResultTable(r))
	a.printf("%s\n", view.Wrap(comparisonVerdict(r)))
	footnote := "Costs are " + r.Prices.String() + ". Intervals are 95%, and hold for these tasks only."
	unknown := r.Baseline.Total.Cost
	if unknown.Add(r.Routed.Total.Cost); unknown.Unknown() > 0 {
		footnote += " A + marks a sum that leaves out " + view.Unknowns(unknown) + "."
	}
	if r.Uncounted != (cost.Cost{}) {
		footnote += " Warm-ups and unfinished pairs cost " + r.Uncounted.String() + " more."
	}
	a.printf("%s", view.Wrap(footnote))
}

// armTable has a column for each arm.
type armTable struct {
	view.Table
	result *compare.Compared
}

func newArmTable(title string, r *compare.Compared) *armTable {
	return &armTable{view.Table{Title: title, Evidence: r.Evidence, Align: "lrr", Header: []string{"", "baseline", "routed"}}, r}
}

func (t *armTable) row(name string, cell func(compare.ArmResult) string) {
	t.Add(name, cell(t.result.Baseline), cell(t.result.Routed))
}

// count adds a row unless both arms have none.
func (t *armTable) count(name string, n func(compare.ArmResult) int) {
	if n(t.result.Baseline)+n(t.result.Routed) > 0 {
		t.row(name, func(arm compare.ArmResult) string { return humanize.Count(n(arm)) })
	}
}

func qualityTable(r *compare.Compared) view.Table {
	t := newArmTable("Quality", r)
	t.row("accepted", func(arm compare.ArmResult) string {
		return fmt.Sprintf("%d of %d (%s to %s)", arm.Outcomes[compare.Accepted], r.Pairs, humanize.Percent(&arm.Accepted.Low), humanize.Percent(&arm.Accepted.High))
	})
	for _, outcome := range []compare.Outcome{compare.FailedCheck, compare.Unchecked, compare.CodexFailed, compare.TimedOut} {
		t.count(string(outcome), func(arm compare.ArmResult) int { return arm.Outcomes[outcome] })
	}
	t.count("corrections", func(arm compare.ArmResult) int { return arm.Corrections })
	t.count("takeovers", func(arm compare.ArmResult) int { return arm.Takeovers })
	return t.Table
}

func costTable(r *compare.Compared) view.Table {
	t := newArmTable("Cost", r)
	t.row("in all", func(arm compare.ArmResult) string { return arm.Total.Cost.String() })
	for _, purpose := range []report.Purpose{report.Work, report.Verification, report.Jev, report.Guardian, report.Other} {
		if r.Baseline.ByPurpose[purpose].Calls+r.Routed.ByPurpose[purpose].Calls > 0 {
			t.row("  "+string(purpose), func(arm compare.ArmResult) string { return arm.ByPurpose[purpose].Cost.String() })
		}
	}
	t.row("on runs not accepted", func(arm compare.ArmResult) string { return arm.NotAccepted.String() })
	for _, tier := range append(config.TierNames(), report.NoTier) {
		t.count("calls on "+tier, func(arm compare.ArmResult) int { return arm.Tiers[tier] })
	}
	t.count("switches", func(arm compare.ArmResult) int { return arm.Switches })
	t.count("calls on Jev's choice", func(arm compare.ArmResult) int { return arm.ByJev })
	t.count("fallbacks", func(arm compare.ArmResult) int { return arm.Fallbacks })
	t.row("input from the cache", func(arm compare.ArmResult) string { return humanize.Percent(arm.ByPurpose[report.Work].CacheHit()) })
	t.row("time", func(arm compare.ArmResult) string { return humanize.Millis(arm.MS) })
	if r.CostDifference != nil {
		t.Note = "Routed minus baseline, on average for one run: " + interval(r.CostDifference, cost.Dollars) + ", and " + interval(r.TimeDifference, humanize.Millis) + "."
	}
	return t.Table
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
