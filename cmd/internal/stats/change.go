package stats

import (
	"math"
	"math/rand/v2"
	"slices"
)

// reassignments is how many random groupings ChangeInterval tries.
const reassignments = 2000

// ChangeInterval compares the means of two randomly assigned groups of amounts: -0.25 says
// that the treated mean is a quarter below the control's. It returns the 95% and the 99%
// interval, or nil for one that there are too few amounts to bound.
//
// The interval holds each change that a permutation test does not reject. So it needs no
// normal distribution, which a few very large amounts would break. It is exact if the
// treatment scales all amounts alike.
func ChangeInterval(treated, control []float64) (usual, strict *Interval) {
	controlSum := sum(control)
	if min(len(treated), len(control)) < 3 || controlSum == 0 {
		return nil, nil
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
	ratio := sum(treated) / float64(len(treated)) / (controlSum / float64(n))
	without := func(tail int) *Interval {
		// The real grouping ties with itself at every scale, so it counts in both tails.
		if tail -= 1 + unchanged; tail < 0 || ratios[len(ratios)-1-tail] > 1e9 {
			return nil
		}
		return &Interval{ratio - 1, min(ratio, ratios[tail]) - 1, max(ratio, ratios[len(ratios)-1-tail]) - 1}
	}
	return without(reassignments * 0.025), without(reassignments * 0.005)
}

// Union returns the interval that holds both, around i's value, or nil if either is nil.
func (i *Interval) Union(other *Interval) *Interval {
	if i == nil || other == nil {
		return nil
	}
	return &Interval{i.Value, min(i.Low, other.Low), max(i.High, other.High)}
}

// ExcludesZero reports whether there is an interval, and all of it lies on one side of zero.
func (i *Interval) ExcludesZero() bool { return i != nil && (i.Low > 0 || i.High < 0) }
