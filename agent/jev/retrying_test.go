package jev_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"jevctl/agent/jev"
)

// failing fails in each of its ways in turn, and then answers.
type failing struct {
	ways  []jev.Failure
	calls int
}

func (f *failing) Ask(context.Context, jev.Request) (jev.Response, error) {
	if f.calls++; f.calls <= len(f.ways) {
		return jev.Response{}, f.ways[f.calls-1]
	}
	return jev.Response{}, nil
}

func TestRetryingWaitsOnlyWhereThatCanHelp(t *testing.T) {
	const limited = jev.RateLimited
	for name, c := range map[string]struct {
		ways          []jev.Failure
		first, second jev.Failure
		calls         int
		waited        time.Duration
	}{
		"a passing limit": {[]jev.Failure{limited, jev.Overloaded, jev.CircuitOpen}, "", "", 5, 7 * time.Second},
		"a lasting limit": {[]jev.Failure{limited, limited, limited, limited, limited, limited}, limited, limited, 6, 31 * time.Second},
		"a wrong key":     {[]jev.Failure{jev.Unauthorized}, jev.Unauthorized, jev.Unauthorized, 1, 0},
		"a timeout":       {[]jev.Failure{jev.Timeout}, jev.Timeout, "", 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			service, start := &failing{ways: c.ways}, time.Now()
			patient := jev.NewRetrying(service)
			_, first := patient.Ask(t.Context(), jev.Request{})
			_, second := patient.Ask(t.Context(), jev.Request{})
			if jev.Reason(first) != c.first || jev.Reason(second) != c.second || service.calls != c.calls || time.Since(start) != c.waited {
				t.Errorf("%s: got %v, then %v, in %d calls and %v", name, first, second, service.calls, time.Since(start))
			}
		})
	}
}

func TestRetryingPacesItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		patient, start := jev.NewRetrying(&failing{}), time.Now()
		for range 110 {
			_, _ = patient.Ask(t.Context(), jev.Request{})
		}
		if spent := time.Since(start).Round(time.Second); spent != 10*time.Second {
			t.Errorf("110 requests took %v", spent)
		}
	})
}
