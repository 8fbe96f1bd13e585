package view

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

func switchTable(r *report.Report) Table {
	t := observed("What a switch costs", "lrrr", "call", "calls", "cached", "cost per call")
	t.Note = "A change of effort is a switch too. Each thread's first call is left out."
	add := func(name string, u report.Use) {
		if u.Calls > 0 {
			t.Add(name, humanize.Count(u.Calls), humanize.Percent(u.CacheHit()), costEach(u.Cost, float64(u.Cost.Priced)))
		}
	}
	add("switched", r.Routing.Switched)
	add("not switched", r.Routing.Unswitched)
	return t
}

func droppedTable(r *report.Report) Table {
	d := r.Routing.Dropped
	t := CountTable("Reasoning items that OpenAI dropped", r.Routing.Evidence, d.Items, stats.Total(d.Items))
	t.Note = fmt.Sprintf("In %s, %s of them at a switch. A model cannot read the reasoning of another family, and works without it.",
		humanize.Plural(d.Calls, "call"), humanize.Count(d.Switched))
	return t
}

// CountTable lists counts, most first, with their shares of the whole.
func CountTable(title string, evidence report.Evidence, counts map[string]int, whole int) Table {
	t := Table{Title: title, Evidence: evidence, Align: "rrl"}
	for _, name := range MostFirst(counts) {
		t.Add(humanize.Count(counts[name]), share(counts[name], whole), name)
	}
	return t
}

// MostFirst orders keys by their counts.
func MostFirst[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

func share(part, whole int) string { return humanize.Percent(stats.Ratio(part, whole)) }

func reasonTable(r *report.Report) Table {
	return CountTable("Why Jev's choice did not run", r.Routing.Evidence, r.Routing.Reasons, r.Usage.ByPurpose[report.Work].Calls)
}

func choiceTable(r *report.Report) Table {
	t := observed("What Jev chose, in shadow too", "llrr", "version", "choice", "calls", "share")
	for _, version := range slices.Sorted(maps.Keys(r.Routing.Choices)) {
		choices := r.Routing.Choices[version]
		for _, choice := range MostFirst(choices) {
			t.Add(version, choice, humanize.Count(choices[choice]), share(choices[choice], stats.Total(choices)))
		}
	}
	return t
}

func latencyTable(r *report.Report) Table {
	t := observed("Latency, failures included", "lrrrr", "", "count", "p50", "p95", "p99")
	add := func(name string, q *stats.Quantiles) {
		if q != nil {
			t.Add(name, humanize.Count(q.Count), humanize.Millis(q.P50), humanize.Millis(q.P95), humanize.Millis(q.P99))
		}
	}
	add("Jev's routing answer", r.Routing.JevMS)
	add("A routed call's wait", r.Routing.WaitMS)
	add("The model's first event", r.Routing.FirstEventMS)
	add("The model's whole answer", r.Routing.ModelMS)
	add("A task's verification", r.Outcomes.VerificationMS)
	add("The preflight, when it asks Jev", r.Approvals.PreflightMS)
	add("Guardian's review", r.Approvals.GuardianMS)
	add("A whole approval", r.Approvals.TotalMS)
	if n := r.Approvals.Untimed; n > 0 {
		t.Note = "Guardian's time was not seen for " + humanize.Plural(n, "review") + "."
	}
	return t
}

func funnelTable(r *report.Report) Table {
	a := r.Approvals
	t := observed("From reviews to fast allows", "rl")
	if a.Reviews == 0 {
		return t
	}
	t.Add(humanize.Count(a.Reviews), "in all")
	for _, step := range a.Funnel {
		for _, reason := range MostFirst(step.Held) {
			t.Add(humanize.Count(-step.Held[reason]), "  "+reason.Explain())
		}
		t.Add(humanize.Count(step.Passed), step.Stage)
	}
	t.Note = fmt.Sprintf("%s allowed and %s denied without Guardian.", humanize.Count(a.FastAllows), humanize.Count(a.FastDenies))
	return t
}

func classTable(r *report.Report) Table {
	t := observed("Escalated commands by class", "lrrrrr", "class", "reviews", "eligible", "Jev allows", "fast allows", "Guardian denies")
	t.Note = "A class skips Guardian only if preflight.fast_allow_classes lists it. A command with parts in two classes counts in both."
	for _, name := range slices.Sorted(maps.Keys(r.Approvals.Classes)) {
		c := r.Approvals.Classes[name]
		t.Add(name, humanize.Count(c.Reviews), humanize.Count(c.Eligible), humanize.Count(c.JevAllows), humanize.Count(c.FastAllows), humanize.Count(c.GuardianDenies))
	}
	return t
}

func agreementTable(r *report.Report) Table {
	a := r.Approvals.Agreement
	t := observed("Jev beside Guardian", "lrr", "", "Guardian allows", "Guardian denies")
	t.Note = "Guardian is a second opinion, not the truth. `jevctl preflight compare` shows each disagreement."
	if _, compared := a.Agreed(); compared > 0 {
		t.Add("Jev allows", humanize.Count(a.BothAllow), humanize.Count(a.OnlyJevAllows))
		t.Add("Jev denies", humanize.Count(a.OnlyJevDenies), humanize.Count(a.BothDeny))
	}
	return t
}

func payoffTable(r *report.Report) Table {
	t := Table{Title: "Does the preflight shorten the wait?", Evidence: report.Estimated, Align: "lr"}
	if spared := r.Approvals.SparedMS; spared != nil {
		t.Add("All approvals together took", sparedTime(*spared))
	}
	p := r.Approvals.Payoff
	if p == nil {
		return t
	}
	t.Add("Tj, the preflight's mean time", humanize.Millis(p.Tj))
	t.Add("Tg, Guardian's mean time", humanize.Millis(p.Tg))
	t.Add("p, the share that still needs Guardian", humanize.Percent(&p.P))
	t.Add("(1-p)·Tg, the Guardian time spared on average", humanize.Millis(p.Spared()))
	t.Add("Quicker if Tj < (1-p)·Tg", payoffVerdict(p))
	t.Note = "Over the " + humanize.Plural(p.Reviews, "eligible review") + " put to Jev. In shadow, each one that Jev would allow counts as skipping Guardian."
	return t
}

func sparedTime(ms float64) string {
	return humanize.Millis(math.Abs(ms)) + bySign(ms, " longer", " less")
}

func payoffVerdict(p *report.Payoff) string {
	if p.Holds {
		return "quicker"
	}
	return "slower"
}
