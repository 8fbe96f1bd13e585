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
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"jevctl/agent/config"
	"jevctl/agent/home"
	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/record"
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
	places  chan struct{}
	mu      sync.Mutex // orders the start of a review against Close
	running sync.WaitGroup
}

// New starts nothing until the first review.
func New(o Options) *Service {
	s := &Service{
		options: o,
		engine:  preflight.Engine{Jev: o.Jev, Places: rules.Locate(o.Home)},
		ledger:  newLedger(),
		places:  make(chan struct{}, maxOpen),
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
	if s.life.Err() != nil || len(s.places) == cap(s.places) {
		return false
	}
	s.places <- struct{}{}
	s.running.Go(func() {
		defer func() { <-s.places }()
		work()
	})
	return true
}

// A job is one review, from its arrival to its record.
type job struct {
	// caller ends when Codex stops waiting.
	caller   context.Context
	settings *config.Snapshot
	session  string
	// spoken is the count of the user's messages at the start.
	spoken uint64
	record record.Review
	// committed means that the record of a fast result is on the disk, and stands.
	committed bool
	// answer gets a decision as soon as Codex may go on.
	answer chan preflight.Decision
}

func (s *Service) newJob(ctx context.Context, settings *config.Snapshot, session string, r record.Review) (*job, context.CancelFunc) {
	r.Time, r.Mode = time.Now(), string(settings.Preflight.Mode)
	caller, cancel := context.WithTimeout(ctx, settings.Preflight.Timeout.Duration+grace)
	return &job{
		caller: caller, settings: settings, session: session, spoken: s.options.UserMessages(session),
		record: r, answer: make(chan preflight.Decision, 1),
	}, cancel
}

// wait returns the job's decision, or fallback if the caller's time ends first.
func (j *job) wait(fallback preflight.Decision) preflight.Decision {
	select {
	case d, ok := <-j.answer:
		if ok {
			return d
		}
	case <-j.caller.Done():
	}
	return fallback
}

// guarded runs the deciding part of a job, and lets Codex go on when it ends, however it ends.
func (j *job) guarded(decide func()) {
	defer close(j.answer)
	defer func() {
		if recover() != nil {
			// The panic's value may quote the evidence.
			slog.Error("a review panicked and was left to Guardian", "stack", string(debug.Stack()))
			j.hold(preflight.InternalError)
		}
	}()
	decide()
}

// decide takes an open case to its record.
func (s *Service) decide(j *job, c *preflight.Case) {
	ctx, cancel := context.WithCancel(j.settings.Valid)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	if j.record.Waited = c.Enforceable(); !j.record.Waited {
		j.answer <- c.Deferral()
		j.note(c.Decide(ctx))
		return
	}

	defer context.AfterFunc(j.caller, cancel)()
	d := c.Decide(ctx)
	s.recheck(j, &d)
	d.ElapsedMS = *record.Millis(time.Since(j.record.Time))
	j.note(d)
	if d.Decision != preflight.Defer {
		s.commit(j, &d)
	}
	j.answer <- d
}

// commit puts the record of a fast result on the disk. Syncing takes time, so the
// decision is checked once more, and may end as a deferral that withdraws that record.
func (s *Service) commit(j *job, d *preflight.Decision) {
	if s.options.Records.Commit(&j.record) != nil {
		d.Hold(preflight.AuditUnavailable, "")
	} else if s.recheck(j, d); d.Decision == preflight.Defer {
		j.record.Withdraws = j.record.Decision
	}
	j.committed = d.Decision != preflight.Defer
	j.note(*d)
}

// recheck holds a decision that something has overtaken.
func (s *Service) recheck(j *job, d *preflight.Decision) {
	if now := s.options.Settings.Reread(); now != j.settings {
		d.Hold(preflight.SettingsChanged, "")
	}
	if j.caller.Err() != nil || s.options.UserMessages(j.session) != j.spoken {
		d.Hold(preflight.CancelledOrStale, "")
	}
}
