package preflighteval

import (
	"fmt"
	"slices"
	"testing"

	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
)

func TestCompareSetsThreeOpinionsSideBySide(t *testing.T) {
	dir := t.TempDir()
	log := record.NewLog(dir)
	add := func(id, source string, eligible bool, jev, guardian string) {
		r := &record.Review{ReviewID: id, ThreadID: id, Source: source, Eligible: eligible, Candidate: "defer", Decision: "defer"}
		if jev != "" {
			r.Candidate, r.Vector = jev, vector(0)
		}
		if guardian != "" {
			r.Guardian = &record.Guardian{Outcome: guardian}
		}
		log.Append(r)
	}
	const proxy, native = preflight.SourceProxy, preflight.SourceNative
	add("agreed", proxy, true, "allow", "allow")
	add("Both-Wrong", proxy, true, "allow", "allow")
	add("only-jev", native, true, "allow", "deny")
	add("enforced", native, true, "allow", "")
	add("cautious", proxy, true, "defer", "deny")
	add("observed", proxy, false, "allow", "allow")
	add("not-asked", proxy, false, "", "allow")
	add("investigated", proxy, true, "defer", "allow")
	log.Append(&record.Call{})

	labels := Labels{"agreed": "allow", "both-wrong": "deny", "enforced": "defer", "observed": "allow", "investigated": "defer", "typo": "allow"}
	c, err := Compare(dir, record.Period{}, labels)
	if err != nil {
		t.Fatal(err)
	}
	ids := func(reviews []Review) (list []string) {
		for _, r := range reviews {
			list = append(list, r.ID)
		}
		return list
	}
	if want := []Pairs{
		{native, true, "allow", 0, 1, 1}, {proxy, true, "allow", 2, 0, 0}, {proxy, true, "defer", 1, 1, 0}, {proxy, false, "allow", 1, 0, 0},
	}; !slices.Equal(c.Pairs, want) {
		t.Errorf("got %v, want %v", c.Pairs, want)
	}
	got := fmt.Sprint(c.Reviews, c.Unanswered, ids(c.Disagreements), ids(c.Unlabelled), c.Unmatched,
		c.Jev.FalseAllows.Count, c.Jev.FalseAllows.Of, c.Guardian.FalseAllows.Count, c.Guardian.FalseAllows.Of)
	if want := "8 1 [Both-Wrong only-jev enforced] [only-jev cautious] [typo] 2 3 1 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// No threshold can let through a review that was only observed.
	if observed := c.Samples[3]; observed.ID != "observed" || observed.under(preflight.Thresholds{MaxHazard: 1}).Proposed != preflight.Defer {
		t.Errorf("got %+v", observed)
	}
}

func TestRecalledTextCannotSteerATerminal(t *testing.T) {
	if got := oneLine("rm é\n\x1b[2J\u202e"); got != `rm é\n\x1b[2J\u202e` {
		t.Errorf("got %s", got)
	}
}
