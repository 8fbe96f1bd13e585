// Package stats holds the statistics that reports and evaluations share.
//
// Every figure is exact or has a stated method, and an empty sample gives no
// figure rather than a zero.
package stats

import (
	"math"
	"slices"
)

// Quantiles describes a sample. Each quantile is a value that occurred: the
// smallest with at least that share of the sample at or below it.
type Quantiles struct {
	Count int     `json:"count"`
	Mean  float64 `json:"mean"`
	P50   float64 `json:"p50"`
	P95   float64 `json:"p95"`
	P99   float64 `json:"p99"`
}

// Summarize sorts values in place and describes them. It returns nil if there
// are none.
func Summarize(values []float64) *Quantiles {
	slices.Sort(values)
	return describe(len(values), sum(values), func(i int) float64 { return values[i] })
}

// describe takes the n values of a sample by their places in sorted order.
func describe(n int, sum float64, at func(int) float64) *Quantiles {
	if n == 0 {
		return nil
	}
	percentile := func(p int) float64 { return at((n*p+99)/100 - 1) }
	return &Quantiles{Count: n, Mean: sum / float64(n), P50: percentile(50), P95: percentile(95), P99: percentile(99)}
}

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

// Ratio returns part/whole, or nil if whole is zero.
func Ratio[N int | int64 | float64](part, whole N) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

// Total adds up counts.
func Total[K comparable](counts map[K]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}
