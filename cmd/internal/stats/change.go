package stats

import (
	"math"
	"math/rand/v2"
	"slices"
)

// reassignments is how many random groupings ChangeInterval tries.
const reassignments = 2000

// ChangeInterval compares the means of two randomly assigned groups of amounts: -0.25 says
// that the treated mean is a quarter below the control's. It returns nil if there are too
// few amounts to bound the change.
//
// The interval holds each change that a permutation test does not reject. So it needs no
// normal distribution, which a few very large amounts would break. It is exact if the
// treatment scales all amounts alike, and close to that otherwise.
func ChangeInterval(treated, control []float64) *Interval {
	controlSum := sum(control)
	if min(len(treated), len(control)) < 3 || controlSum == 0 {
		return nil
	}
	all, n := slices.Concat(control, treated), len(control)
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	// Another grouping swaps some treated amounts for as many of the control's. Its control
	// group outweighs the real one for every scale below the ratio of the two swapped sums.
	random := rand.New(rand.NewPCG(1, 1)) // the same records give the same interval
	var ratios []float64
	unchanged := 0
	for range reassignments {
		joined, left, swapped := 0.0, controlSum, false
		for i := range n {
			j := i + random.IntN(len(all)-i)
			if order[i], order[j] = order[j], order[i]; order[i] < n {
				left -= all[order[i]]
			} else {
				joined, swapped = joined+all[order[i]], true
			}
		}
		if swapped {
			ratios = append(ratios, joined/max(left, math.SmallestNonzeroFloat64))
		} else {
			unchanged++
		}
	}
	slices.Sort(ratios)
	// The real grouping ties with itself at every scale, so it counts in both tails.
	tail := reassignments/40 - 1 - unchanged
	if tail < 0 || ratios[len(ratios)-1-tail] > 1e9 {
		return nil
	}
	ratio := sum(treated) / float64(len(treated)) / (controlSum / float64(n))
	return &Interval{ratio - 1, min(ratio, ratios[tail]) - 1, max(ratio, ratios[len(ratios)-1-tail]) - 1}
}

// ExcludesZero reports whether there is an interval, and all of it lies on one side of zero.
func (i *Interval) ExcludesZero() bool { return i != nil && (i.Low > 0 || i.High < 0) }
