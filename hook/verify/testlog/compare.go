package testlog

import "slices"

// A Comparison sorts the failures of a check that fails both before and after a change.
type Comparison struct {
	// New failures are the change's, and Old ones were there without it.
	New, Old []Failure
	// Partial means that the logs cannot show whether the change broke anything besides New.
	Partial bool
}

// A Change answers what two logs cannot.
type Change struct {
	// Touches reports whether it changed a suite, which matters for one that runs in neither log.
	Touches func(suite string) bool
	// Renames reports whether it may have given a test another name or file.
	Renames func(from, to Failure) bool
}

// Compare tells a change's failures from earlier ones.
func Compare(before, after Log, change Change) Comparison {
	if len(after.Failures) == 0 && before.Ran && !after.Ran {
		return Comparison{New: []Failure{{}}}
	}
	c := Comparison{Partial: !after.Ran || after.Stopped || len(after.Failures) == 0}
	// Each earlier failure accounts for one later one, since two tests can share a name.
	unmatched := map[Failure]int{}
	for _, f := range before.Failures {
		unmatched[f]++
	}
	suiteFailed := func(suite string) bool { _, ok := unmatched[Failure{Suite: suite}]; return ok }
	var fresh []Failure
	for _, f := range after.Failures {
		switch {
		case unmatched[f] > 0 || f.Test == "" && suiteFailed(f.Suite):
			unmatched[f]--
			c.Old = append(c.Old, f)
			c.Partial = c.Partial || f.Test == "" && change.Touches(f.Suite)
		case suiteFailed("") || suiteFailed(f.Suite) || !before.Ran && len(before.Failures) == 0:
			c.Partial = true // it never ran before, so it may have been broken all along
		default:
			fresh = append(fresh, f)
		}
	}
	for _, f := range fresh {
		i := slices.IndexFunc(before.Failures, func(old Failure) bool { return unmatched[old] > 0 && change.Renames(old, f) })
		if i < 0 {
			c.New = append(c.New, f)
			continue
		}
		old := before.Failures[i]
		if unmatched[old]--; old.Test == f.Test && f.Test != "" {
			c.Old = append(c.Old, f)
		} else {
			c.Partial = true // it may as well be another test
		}
	}
	return c
}
