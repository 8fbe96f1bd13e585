package stats

import (
	"math"
	"testing"
)

func TestIntervalsAgreeWithTheTables(t *testing.T) {
	for name, c := range map[string]struct {
		got  *Interval
		want Interval
	}{
		"t of 12.706": {MeanInterval([]float64{1, 3}), Interval{2, 2 - 12.706, 2 + 12.706}},
		"t of 2.776":  {MeanInterval([]float64{1, 2, 3, 4, 5}), Interval{3, 1.037, 4.963}},
		"8 of 10":     {RateInterval(8, 10), Interval{0.8, 0.444, 0.975}},
		"0 of 10":     {RateInterval(0, 10), Interval{0, 0, 0.308}},
		"10 of 10":    {RateInterval(10, 10), Interval{1, 0.692, 1}},
	} {
		if max(math.Abs(c.got.Value-c.want.Value), math.Abs(c.got.Low-c.want.Low), math.Abs(c.got.High-c.want.High)) > 0.001 {
			t.Errorf("%s: got %+v, want %+v", name, *c.got, c.want)
		}
	}
	if MeanInterval([]float64{1}) != nil || RateInterval(0, 0) != nil {
		t.Error("too small a sample gave an interval")
	}
}
