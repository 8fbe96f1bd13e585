package stats

import (
	"math"
	"slices"
)

const (
	// Times under fine milliseconds are counted in hundredths, and those up to
	// coarse in whole milliseconds. The few longer ones are kept as they are.
	fine   = 10
	coarse = 120_000
	// wholeOffset is what a whole millisecond's place is above its value.
	wholeOffset = fine*100 - fine
)

// Timings is a sample of times in milliseconds that may run to millions. It
// keeps a count for each time, to the millisecond, or to 0.01 ms below ten. The
// zero value is an empty sample.
type Timings struct {
	counts []int32
	long   []float64
	n      int
	sum    float64
}

// Add takes in one time, unless it is unknown.
func (t *Timings) Add(ms *float64) {
	if ms == nil {
		return
	}
	t.n++
	t.sum += *ms
	if *ms > coarse {
		t.long = append(t.long, *ms)
		return
	}
	place := int(math.Round(max(0, *ms) * 100))
	if *ms >= fine {
		place = int(math.Round(*ms)) + wholeOffset
	}
	if missing := place + 1 - len(t.counts); missing > 0 {
		t.counts = append(t.counts, make([]int32, missing)...)
	}
	t.counts[place]++
}

// Summarize returns nil if there are no times.
func (t *Timings) Summarize() *Quantiles {
	slices.Sort(t.long)
	return describe(t.n, t.sum, func(index int) float64 {
		for place, count := range t.counts {
			if index -= int(count); index >= 0 {
				continue
			}
			if place < fine*100 {
				return float64(place) / 100
			}
			return float64(place - wholeOffset)
		}
		return t.long[index]
	})
}
