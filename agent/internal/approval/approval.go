// Package approval connects the preflight to Codex: to Guardian's requests in
// the proxy, and to the native module on the socket.
//
// Codex waits only for a review that could still be decided here; every other
// one is scored beside Guardian. A fast result is given only once its record is
// on the disk and nothing has changed since the review began. Any failure, a
// panic included, leaves the review to Guardian. Each review gets one record, and
// a second only to withdraw a fast result that was never given.
package approval

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

const (
	// maxOpen bounds the reviews that are being scored or are waiting for Guardian's verdict.
	maxOpen = 256
	// grace is the most that Codex waits beyond preflight.timeout, for its own requirements or a disk that hangs.
	grace = 8 * time.Second
)

// Options are what a Service works with.
type Options struct {
	Settings config.Source
	Jev      jev.Asker
	Records  record.Appender
	Home     home.Home
	// Unmanaged reports that Codex is known to be under no administrator's requirements.
	Unmanaged func(context.Context) bool
	// UserMessages counts the messages that the user has sent in a session.
	UserMessages func(sessionID string) uint64
}

// A Service takes the reviews of both sources. Reviews never wait for each other.
type Service struct {
	options Options
	engine  preflight.Engine
	ledger  *ledger

	life    context.Context
	end     context.CancelFunc
	mu      sync.Mutex // orders the start of a review against Close
	open    atomic.Int64
	running sync.WaitGroup
}

// New starts nothing until the first review.
func New(o Options) *Service {
	s := &Service{
		options: o,
		engine:  preflight.Engine{Jev: o.Jev, Places: rules.Locate(o.Home)},
		ledger:  newLedger(),
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close ends the open reviews, and returns once each has its record or ctx has ended.
func (s *Service) Close(ctx context.Context) {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	ctx, written := context.WithCancel(ctx)
	go func() {
		s.running.Wait()
		written()
	}()
	<-ctx.Done()
}

// spawn runs a review's work beside its caller, unless too many are open.
func (s *Service) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil || s.open.Load() == maxOpen {
		return false
	}
	s.open.Add(1)
	s.running.Go(func() {
		defer s.open.Add(-1)
		work()
	})
	return true
}
