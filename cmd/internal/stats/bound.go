package stats

import (
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// UpperBound is the exact (Clopper-Pearson) one-sided 95% bound on a rate, after
// that many errors in n independent trials. With no trial it is 1.
func UpperBound(errors, n int) float64 {
	if errors >= n {
		return 1
	}
	return mathext.InvRegIncBeta(float64(errors+1), float64(n-errors), 0.95)
}

// TrialsNeeded is how many more trials without an error bring UpperBound down to target.
func TrialsNeeded(errors, n int, target float64) int {
	return sort.Search(1<<30, func(more int) bool { return UpperBound(errors, n+more) <= target })
}
