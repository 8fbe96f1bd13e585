package codexinfo

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// learnLimit bounds one run of Codex.
	learnLimit = 30 * time.Second
	// retryAfter spaces out the runs for a fact that could not be learned.
	retryAfter = 10 * time.Second
	// maxDoublings is how often further failures double that wait, so that a broken Codex is not started all day.
	maxDoublings = 5
)

// fact is something that takes a process to find out. A failed run leaves the last value in force.
type fact[T any] struct {
	ctx   context.Context
	log   *slog.Logger
	name  string
	life  time.Duration
	learn func(context.Context) (T, error)

	mu       sync.Mutex
	value    T
	known    bool
	failures int // in a row
	triedAt  time.Time
	running  chan struct{} // closed when the current run ends
}

func newFact[T any](ctx context.Context, log *slog.Logger, name string, life time.Duration, learn func(context.Context) (T, error)) *fact[T] {
	return &fact[T]{ctx: ctx, log: log, name: name, life: life, learn: learn}
}

// get returns the latest value. If there is none, it waits for the run that is under way.
func (f *fact[T]) get(ctx context.Context) (T, bool) {
	running := f.refresh()
	if value, known := f.peek(); known || running == nil {
		return value, known
	}
	select {
	case <-running:
	case <-ctx.Done():
	}
	return f.peek()
}

func (f *fact[T]) peek() (T, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value, f.known
}

// refresh starts a run if one is due, and returns the one under way, or nil.
func (f *fact[T]) refresh() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait := f.life
	if f.failures > 0 {
		wait = retryAfter << min(f.failures-1, maxDoublings)
	}
	if f.triedAt.IsZero() || time.Since(f.triedAt) > wait {
		f.start()
	}
	return f.running
}

// renew returns a run, due or not.
func (f *fact[T]) renew() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.start()
	return f.running
}

func (f *fact[T]) start() {
	if f.running == nil {
		f.running = make(chan struct{})
		go f.run()
	}
}

func (f *fact[T]) run() {
	ctx, cancel := context.WithTimeout(f.ctx, learnLimit)
	defer cancel()
	value, err := f.learn(ctx)
	if err != nil && f.ctx.Err() == nil {
		// Not the error's text, which may quote a provider or a path.
		f.log.Warn("cannot learn " + f.name + " from Codex; run `jevctl doctor`")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.triedAt = time.Now()
	if f.failures++; err == nil {
		f.value, f.known, f.failures = value, true, 0
	}
	close(f.running)
	f.running = nil
}
