package testlog

// A Comparison sorts the failures of a check that fails both before and after a change.
type Comparison struct {
	// New failures are the change's, and Old ones were there without it.
	New, Old []Failure
	// Partial means that the logs cannot show whether the change broke anything besides New.
	Partial bool
}

// Compare tells a change's failures from earlier ones. changed reports whether the
// change touched a suite, which matters for one that runs in neither log.
func Compare(before, after Log, changed func(suite string) bool) Comparison {
	if len(after.Failures) == 0 && before.Ran && !after.Ran {
		return Comparison{New: []Failure{{}}}
	}
	earlier := map[Failure]int{}
	for _, f := range before.Failures {
		earlier[f]++
	}
	nothingRan := earlier[Failure{}] > 0 || !before.Ran && len(before.Failures) == 0
	c := Comparison{Partial: !after.Ran || len(after.Failures) == 0}
	seen := map[Failure]int{}
	for _, f := range after.Failures {
		seen[f]++
		switch stopped := earlier[Failure{Suite: f.Suite}] > 0; {
		case seen[f] <= earlier[f] || stopped && f.Test == "":
			c.Old = append(c.Old, f)
			c.Partial = c.Partial || f.Test == "" && changed(f.Suite)
		case nothingRan || stopped:
			c.Partial = true // it never ran before, so it may have been broken all along
		default:
			c.New = append(c.New, f)
		}
	}
	return c
}
