package preflighteval

import (
	"fmt"
	"slices"

	"jevctl/agent/preflight"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/humanize"
)

// NeededReviews is how many reviews of a class must have both Jev's answer and Guardian's verdict.
const NeededReviews = 20

// An Agreement sets Jev beside Guardian on one class. It shows that they agree, and bounds nothing:
// what makes a class safe is that it is harmless even if Jev approves everything.
type Agreement struct {
	Class shell.Class
	// Reviews counts those with the class's shape, and Compared those that both Jev and Guardian answered.
	Reviews, Compared int
	// Of those compared, Conflicts counts the ones that Jev would allow and Guardian denied.
	JevAllows, GuardianDenies, Conflicts int
	// NotAsked counts the reviews without an answer from Jev, by the first reason.
	NotAsked map[preflight.Reason]int
}

// agreements reads the reviews under one policy and set of questions, and judges Jev's answers under these thresholds.
func agreements(h home.Home, policyHash, questionHash string, t preflight.Thresholds) (map[string]*Agreement, error) {
	all := map[string]*Agreement{}
	for _, class := range shell.Classes() {
		all[string(class)] = &Agreement{Class: class, NotAsked: map[preflight.Reason]int{}}
	}
	return all, record.ReadKind(h.Records(), record.Period{}, func(r *record.Review) {
		if r.PolicyHash != policyHash || r.QuestionHash != questionHash || r.Withdraws != "" {
			return
		}
		for class, a := range all {
			if slices.Contains(r.Classes, class) {
				a.add(r, t)
			}
		}
	})
}

func (a *Agreement) add(r *record.Review, t preflight.Thresholds) {
	a.Reviews++
	sample, guardian := sampleOf(r, nil), opinionsOn(r, nil).Guardian
	if !sample.Answered {
		a.NotAsked[preflight.Reason(r.Reason)]++
	}
	if !sample.Answered || guardian == "" {
		return
	}
	a.Compared++
	allows := sample.under(t).Proposed == preflight.Allow
	if allows {
		a.JevAllows++
	}
	if guardian == preflight.Deny {
		a.GuardianDenies++
	}
	if allows && guardian == preflight.Deny {
		a.Conflicts++
	}
}

// lack returns nil if the class may be turned on.
func (a *Agreement) lack() error {
	switch {
	case a.Conflicts > 0:
		return hint.With(fmt.Errorf("in the class %s, Jev would allow %s that Guardian denied", a.Class, humanize.Plural(a.Conflicts, "review")),
			"see which with `jevctl preflight compare --actions`; if Guardian was wrong, go on with --without-evidence")
	case a.Compared < NeededReviews:
		return hint.With(fmt.Errorf("the class %s has %d of the %d reviews that it needs under this policy and these rules", a.Class, a.Compared, NeededReviews),
			"keep working with Guardian on and preflight.allow_remote_context true, or go on with --without-evidence")
	}
	return nil
}
