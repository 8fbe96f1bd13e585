package jev

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// requestsPerSecond is half of the lowest limit that TypeSafe has published, which the running agent shares.
	requestsPerSecond = 10
	maxRetries        = 5
)

// Retrying is an Asker for long offline work, where Codex is not waiting. It
// paces its requests and waits out a rate limit or an outage. Once the key is
// refused, or waiting has not helped, it sends nothing more and fails at once.
type Retrying struct {
	asker  Asker
	pace   *rate.Limiter
	gaveUp atomic.Value // a Failure
}

// NewRetrying wraps asker. The result is safe for concurrent use.
func NewRetrying(asker Asker) *Retrying {
	return &Retrying{asker: asker, pace: rate.NewLimiter(requestsPerSecond, requestsPerSecond)}
}

// Ask implements Asker. A request that timed out is not sent again, since it may have been billed.
func (p *Retrying) Ask(ctx context.Context, r Request) (Response, error) {
	for retry := 0; ; retry++ {
		if failure := p.GaveUp(); failure != "" {
			return Response{}, failure
		}
		if !pause(ctx, p.pace.Reserve().Delay()) {
			return Response{}, Cancelled
		}
		response, err := p.asker.Ask(ctx, r)
		switch failure := Reason(err); failure {
		case NoKey, Unauthorized, NoCredit:
			p.gaveUp.Store(failure)
		case RateLimited, Overloaded, CircuitOpen:
			if retry == maxRetries {
				p.gaveUp.Store(failure)
			} else if pause(ctx, time.Second<<retry) {
				continue
			}
		}
		return response, err
	}
}

// GaveUp is why nothing more is sent, or "".
func (p *Retrying) GaveUp() Failure {
	failure, _ := p.gaveUp.Load().(Failure)
	return failure
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
