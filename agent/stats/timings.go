package stats

import (
	"maps"
	"math"
	"slices"
)

// Timings is a sample of times in milliseconds that may run to millions. It
// keeps a count for each time, to the millisecond, or to 0.01 ms below ten. The
// zero value is an empty sample.
type Timings struct {
	counts map[float64]int
	n      int
	sum    float64
}

// Add takes in one time, unless it is unknown.
func (t *Timings) Add(ms *float64) {
	if ms == nil {
		return
	}
	if t.counts == nil {
		t.counts = map[float64]int{}
	}
	rounded := math.Round(*ms)
	if *ms < 10 {
		rounded = math.Round(*ms*100) / 100
	}
	t.counts[rounded]++
	t.n++
	t.sum += *ms
}

// Summarize returns nil if there are no times.
func (t *Timings) Summarize() *Quantiles {
	times := slices.Sorted(maps.Keys(t.counts))
	return describe(t.n, t.sum, func(index int) float64 {
		i := 0
		for ; index >= t.counts[times[i]]; i++ {
			index -= t.counts[times[i]]
		}
		return times[i]
	})
}
