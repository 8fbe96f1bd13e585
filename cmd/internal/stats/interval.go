package stats

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"
)

// Interval is an estimate with its two-sided confidence limits: 95%, unless said otherwise.
type Interval struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// MeanInterval is Student's interval for the mean, or nil for fewer than two values.
func MeanInterval(values []float64) *Interval {
	n := float64(len(values))
	if n < 2 {
		return nil
	}
	mean, squares := sum(values)/n, 0.0
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	x := mathext.InvRegIncBeta((n-1)/2, 0.5, 0.05)
	t := math.Sqrt((n - 1) * (1 - x) / x)
	margin := t * math.Sqrt(squares/(n-1)/n)
	return &Interval{mean, mean - margin, mean + margin}
}

// RateInterval is the exact (Clopper-Pearson) interval for k of n, or nil if n is zero.
func RateInterval(k, n int) *Interval {
	if n == 0 {
		return nil
	}
	i := &Interval{float64(k) / float64(n), 0, 1}
	if k > 0 {
		i.Low = mathext.InvRegIncBeta(float64(k), float64(n-k+1), 0.025)
	}
	if k < n {
		i.High = mathext.InvRegIncBeta(float64(k+1), float64(n-k), 0.975)
	}
	return i
}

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
