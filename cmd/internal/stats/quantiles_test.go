package stats

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSummarize(t *testing.T) {
	descending := func(n int) (values []float64) {
		for i := n; i > 0; i-- {
			values = append(values, float64(i))
		}
		return values
	}
	for _, want := range []Quantiles{
		{Count: 1, Mean: 1, P50: 1, P95: 1, P99: 1},
		{Count: 4, Mean: 2.5, P50: 2, P95: 4, P99: 4},
		{Count: 100, Mean: 50.5, P50: 50, P95: 95, P99: 99},
		{Count: 101, Mean: 51, P50: 51, P95: 96, P99: 100},
	} {
		if got := Summarize(descending(want.Count)); *got != want {
			t.Errorf("got %+v, want %+v", *got, want)
		}
	}
}

func TestNoSampleGivesNoFigure(t *testing.T) {
	if got := Summarize(nil); got != nil {
		t.Errorf("Summarize(nil) = %+v", got)
	}
	if got := Ratio(0, 0); got != nil {
		t.Errorf("Ratio(0, 0) = %v", *got)
	}
}

func TestTimingsAgreeWithTheWholeSample(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var timings Timings
		var values []float64
		for _, ms := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 30), rapid.IntRange(coarse-5, coarse+5)), 1, 300).Draw(t, "times") {
			values = append(values, float64(ms))
			timings.Add(new(float64(ms)))
			timings.Add(nil)
		}
		if got, want := timings.Summarize(), Summarize(values); *got != *want {
			t.Fatalf("got %+v, want %+v", *got, *want)
		}
	})
}
