package cost_test

import (
	"slices"
	"testing"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

func tokens(input, cached int64) record.Usage {
	return record.Usage{Input: &input, Cached: &cached, CacheWrite: new(input - cached), Output: new(int64(0))}
}

func TestEachPairHasACacheOfItsOwn(t *testing.T) {
	a, b := codex.Pair{Model: "a"}, codex.Pair{Model: "b"}
	calls := []struct {
		pair          codex.Pair
		minute        time.Duration
		input, cached int64
	}{
		{a, 0, 100, 10},
		{a, 1, 200, 100},
		{b, 2, 300, 200},
		{a, 3, 400, 300},
		{b, 40, 500, 400}, // its cache has expired
		{b, 41, 60, 5},    // a compaction
		{b, 42, 70, 60},
		{a, 43, 80, 70},
	}
	for keptFor, want := range map[time.Duration][]int64{
		0:              {10, 100, 10, 10, 10, 5, 60, 10},
		cost.CacheLife: {10, 100, 10, 200, 10, 5, 60, 10},
		time.Hour:      {10, 100, 10, 200, 300, 5, 60, 5},
	} {
		caches := cost.Caches{KeptFor: keptFor}
		var got []int64
		for _, c := range calls {
			u := caches.Run(a, c.pair, time.Time{}.Add(c.minute*time.Minute), tokens(c.input, c.cached))
			if got = append(got, *u.Cached); *u.Cached+*u.CacheWrite != c.input {
				t.Errorf("%d read and %d written of %d", *u.Cached, *u.CacheWrite, c.input)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("kept for %v: got %v, want %v", keptFor, got, want)
		}
	}
}

func TestASwitchDoesNotLoseWhatUpstreamRereadsDuringTheCall(t *testing.T) {
	var caches cost.Caches
	first := tokens(20_000, 0)
	caches.Run(codex.Pair{Model: "a"}, codex.Pair{Model: "a"}, time.Now(), first)
	got := caches.Run(codex.Pair{Model: "a"}, codex.Pair{Model: "b"}, time.Now(), tokens(200_000, 190_000))
	if want := 170_000 - *first.Output; *got.Cached != want {
		t.Errorf("got %d, want %d", *got.Cached, want)
	}
}

func TestWithoutASwitchAllThatUpstreamHadSeenWouldHaveBeenCached(t *testing.T) {
	for previous, want := range map[int64]int64{0: 100, 20: 100, 50: 50, 80: 80, 500: 100} {
		if got := *cost.Unswitched(tokens(100, 10), previous).Cached; got != want {
			t.Errorf("after %d tokens: got %d, want %d", previous, got, want)
		}
	}
	if got := cost.Unswitched(record.Usage{}, 80); got != (record.Usage{}) {
		t.Errorf("an unknown usage became %+v", got)
	}
}

func TestTheAllowanceIsOneRebuildOfAFullContext(t *testing.T) {
	for model, want := range map[string]string{"gpt-6.1-terra": "$0.33", "gpt-6.2-sol": "$0.65", "gpt-6.3-astra": "$2.61"} {
		if rate := cost.Builtin().Price(model); cost.Dollars(rate.Allowance()) != want {
			t.Errorf("%s: got %v, want %s", model, rate.Allowance(), want)
		}
	}
}
