package view

import (
	"cmp"
	"fmt"
	"math"

	"jevctl/agent/cost"
	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

// verdict says whether routing paid against the user's own model. Only the control group
// can make it say so outright.
type verdict struct {
	Answer string `json:"answer"`
	Basis  string `json:"basis"`
}

func verdictOf(r report.Routing) verdict {
	if c := r.Control; c != nil && c.CostChange.ExcludesZero() {
		answer := bySign(c.CostChange.High, "Routing paid", "Routing did not pay")
		basis := fmt.Sprintf("95%% interval: %s, over %s.", span(c.CostChange), groupSizes(c))
		if !c.Settled {
			answer = bySign(c.CostChange.High, "Routing may have paid", "Routing may not have paid")
			basis += " It could still be chance."
		}
		if c.TimeChange.ExcludesZero() {
			basis += " Time: " + change(c.TimeChange.Value) + "."
		}
		if c.TurnsChange.ExcludesZero() {
			basis += " Turns: " + change(c.TurnsChange.Value) + "."
		}
		difference := marked(change(c.CostChange.Value), c.Routed.Cost.Assumed+c.Control.Cost.Assumed)
		return verdict{fmt.Sprintf("%s (controlled): a thread cost %s than on %s.", answer, difference, ownModel(r.Estimate)), basis}
	}
	e := cmp.Or(r.Estimate, r.Shadow)
	if e == nil {
		return verdict{"Whether routing pays is not known: no call was routed or priced in shadow.", "`jevctl status` says what is missing."}
	}
	v, routed := verdict{"Routing seems to pay", controlProgress(r.Control)}, e.RoutedUSD+e.Overhead.USD
	// The estimate must not promise what the control group has ruled out, with room for the calls that it leaves aside.
	if c, gain := r.Control, 1-routed/e.BaselineUSD; c != nil && c.CostChange != nil && gain > 0.01 && c.CostChange.Low > -gain/2 {
		return verdict{
			"Routing has not been shown to pay (controlled): a thread cost " + span(c.CostChange) + ".",
			"With equal tokens on every model it would have cost " + change(-gain) + ".",
		}
	}
	if r.Estimate == nil {
		v = verdict{"Routing would pay", "Nothing was routed yet; `jevctl router enable` starts it."}
	}
	switch {
	case math.Abs(routed-e.BaselineUSD) <= 0.01*e.BaselineUSD:
		v.Answer = "Routing breaks even"
	case routed < e.BaselineUSD:
	case r.Estimate == nil:
		v = verdict{"Routing would not pay", "Nothing was routed; these are the routes that shadow would have taken."}
	default:
		v.Answer = "Routing seems not to pay"
	}
	v.Answer += fmt.Sprintf(" (estimated): %s, against %s on %s.",
		cost.Cost{USD: routed, Priced: 1, Assumed: e.Assumed + e.Overhead.Assumed, NoUsage: e.Overhead.Unknown()}, marked(cost.Dollars(e.BaselineUSD), e.Assumed), ownModel(e))
	if e.Unknown > 0 {
		v.Basis += " The estimate leaves out " + humanize.Plural(e.Unknown, "call") + " of unknown cost, which could reverse it."
	}
	return v
}

func ownModel(e *report.Estimate) string {
	if e == nil || len(e.Baselines) != 1 {
		return "your own models"
	}
	return e.Baselines[0]
}

// controlProgress says why the control group has given no verdict.
func controlProgress(c *report.Control) string {
	switch {
	case c == nil:
		return "No control group ran, so equal tokens on every model are assumed."
	case c.CostChange != nil:
		return "The control group cannot tell yet: a thread cost " + span(c.CostChange) + "."
	case c.TurnsChange != nil:
		return "The control group cannot tell: its threads' cost is not known."
	}
	return "The control group cannot tell yet, from " + groupSizes(c) + "."
}

func groupSizes(c *report.Control) string {
	return humanize.Count(c.Routed.Threads) + " routed and " + humanize.Plural(c.Control.Threads, "control thread")
}

// bySign chooses the words for an amount.
func bySign(amount float64, negative, other string) string {
	if amount < 0 {
		return negative
	}
	return other
}

// change words a relative change: -0.25 is "25% less".
func change(share float64) string {
	return humanize.Percent(new(math.Abs(share))) + bySign(share, " less", " more")
}

func span(i *stats.Interval) string { return change(i.Low) + " to " + change(i.High) }

// marked puts the mark on an amount that rests on any assumed prices.
func marked(amount string, assumed int) string {
	if assumed > 0 && amount != humanize.Unknown && amount != "0%" && amount[0] != '<' {
		return cost.AssumedMark + amount
	}
	return amount
}

func controlTable(r *report.Report) Table {
	t := Table{
		Title: "Routed threads against the control group", Evidence: report.Controlled, Align: "lrrrl",
		Header: []string{"mean", "routed", "control", "change", "95% interval"},
	}
	c := r.Routing.Control
	if c == nil {
		return t
	}
	add := func(name string, i *stats.Interval, mean func(g report.Group, threads float64) string) {
		row := []string{name, humanize.Unknown, humanize.Unknown, humanize.Unknown, "cannot tell yet"}
		for column, g := range []report.Group{c.Routed, c.Control} {
			if g.Threads > 0 {
				row[1+column] = mean(g, float64(g.Threads))
			}
		}
		if i != nil {
			row[3], row[4] = change(i.Value), span(i)
		}
		t.Add(row...)
	}
	add("cost", c.CostChange, func(g report.Group, n float64) string { return costEach(g.Cost, n) })
	add("time", c.TimeChange, func(g report.Group, n float64) string { return humanize.Millis(g.MS / n) })
	add("turns", c.TurnsChange, func(g report.Group, n float64) string { return fmt.Sprintf("%.1f", float64(g.Turns)/n) })
	t.Note = "For each thread, over " + groupSizes(c) + ". An interval that runs from less to more shows no difference yet."
	if c.Regrouped > 0 {
		t.Note += " Left out: " + humanize.Plural(c.Regrouped, "thread") + " that a change of router.control_share put in both groups."
	}
	return t
}

// costEach divides a cost, and keeps its marks.
func costEach(c cost.Cost, n float64) string {
	return c.Format(func(usd float64) string { return cost.Dollars(usd / max(n, 1)) })
}

func activeTable(r *report.Report) Table {
	return estimateTable("Routed calls against your own model", r.Routing.Estimate, ", as they ran", ", cache kept")
}

func shadowTable(r *report.Report) Table {
	return estimateTable("Calls in shadow, had they been routed", r.Routing.Shadow, " on the routes that Jev chose", ", as paid")
}

func estimateTable(title string, e *report.Estimate, routed, baseline string) Table {
	t := Table{Title: title, Evidence: report.Estimated, Align: "lr"}
	if e == nil {
		return t
	}
	extra := e.RoutedUSD + e.Overhead.USD - e.BaselineUSD
	difference := marked(cost.Dollars(math.Abs(extra)), e.Assumed+e.Overhead.Assumed) + bySign(extra, " less", " more")
	if e.Overhead.Unknown() > 0 {
		difference = bySign(extra, "at most ", "at least ") + difference
	}
	t.Add(humanize.Plural(e.Calls, "call")+routed, marked(cost.Dollars(e.RoutedUSD), e.Assumed))
	t.Add("Jev and verification for them", e.Overhead.String())
	t.Add("The same tokens on "+ownModel(e)+baseline, marked(cost.Dollars(e.BaselineUSD), e.Assumed))
	t.Add("Difference", difference)
	t.Note = "Another model would not have used the same tokens, done the same work or needed the same corrections. The control group and `jevctl router compare` measure that."
	if e.Unknown > 0 {
		t.Note += " Left out of both sides: " + humanize.Plural(e.Unknown, "call") + " without usage or a price."
	}
	return t
}
