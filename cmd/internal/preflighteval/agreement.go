package preflighteval

import (
	"fmt"
	"slices"

	"jevctl/agent/preflight"
	"jevctl/agent/preflight/shell"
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
	// Reviews counts those with the class's shape.
	Reviews int
	// These are shares of the reviews that both answered. In a conflict, Jev would allow what Guardian denied.
	JevAllows, GuardianDenies, Conflicts Share
	// NotAsked counts the reviews without an answer from Jev, by the first reason.
	NotAsked map[preflight.Reason]int
}

// agreementOn judges Jev's answers to the reviews of a class under these thresholds.
func agreementOn(class string, reviews []*record.Review, t preflight.Thresholds) *Agreement {
	a := &Agreement{Class: shell.Class(class), NotAsked: map[preflight.Reason]int{}}
	for _, r := range reviews {
		if !slices.Contains(r.Classes, class) {
			continue
		}
		a.Reviews++
		if opinions, sample := readReview(r, ""); !sample.Answered {
			a.NotAsked[preflight.Reason(r.Reason)]++
		} else if opinions.Guardian != "" {
			allows, denies := sample.under(t).Proposed == preflight.Allow, opinions.Guardian == preflight.Deny
			a.JevAllows.add(true, allows)
			a.GuardianDenies.add(true, denies)
			a.Conflicts.add(true, allows && denies)
		}
	}
	return a
}

// lack returns nil if the class may be turned on.
func (a *Agreement) lack() error {
	switch {
	case a.Conflicts.Count > 0:
		return hint.With(fmt.Errorf("in the class %s, Jev would allow %s that Guardian denied", a.Class, humanize.Plural(a.Conflicts.Count, "review")),
			"see which with `jevctl preflight compare --actions`; if Guardian was wrong, go on with --without-evidence")
	case a.Conflicts.Of < NeededReviews:
		return hint.With(fmt.Errorf("the class %s has %d of the %d reviews that it needs under this policy and these rules", a.Class, a.Conflicts.Of, NeededReviews),
			"keep working with Guardian on and preflight.allow_remote_context true, or go on with --without-evidence")
	}
	return nil
}
