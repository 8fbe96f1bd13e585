// Package stats holds the statistics that reports and evaluations share.
//
// Every figure is exact or has a stated method, and an empty sample gives no
// figure rather than a zero.
package stats

import "slices"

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

// Ratio returns part/whole, or nil if whole is zero.
func Ratio[N int | int64 | float64](part, whole N) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}
