package stats

import (
	"math"
	"testing"
)

// The bound is the rate at which so few errors have a chance of 5%, which is summed here term by term.
func TestUpperBoundIsExact(t *testing.T) {
	for _, c := range [][2]int{{0, 1}, {0, 299}, {1, 473}, {3, 20}, {9, 10}, {5, 100000}} {
		errors, n := c[0], c[1]
		p := UpperBound(errors, n)
		chance, term := 0.0, math.Pow(1-p, float64(n))
		for k := range errors + 1 {
			chance += term
			term *= float64(n-k) / float64(k+1) * p / (1 - p)
		}
		if math.Abs(chance-0.05) > 1e-7 {
			t.Errorf("%d in %d gives %v, at which the chance is %v", errors, n, p, chance)
		}
	}
	if UpperBound(0, 0) != 1 || UpperBound(2, 2) != 1 {
		t.Error("no success must give no assurance")
	}
}

func TestTrialsNeeded(t *testing.T) {
	for _, c := range []struct {
		errors, n int
		target    float64
		want      int
	}{{0, 0, 0.01, 299}, {0, 298, 0.01, 1}, {0, 299, 0.01, 0}, {1, 73, 0.01, 400}, {0, 0, 0.0001, 29956}} {
		if got := TrialsNeeded(c.errors, c.n, c.target); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
