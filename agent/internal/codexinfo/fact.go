package codexinfo

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// factLife is how long a fact stands before its next use asks again.
	factLife = 5 * time.Minute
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
	learn func(context.Context) (T, error)

	mu      sync.Mutex
	latest  learned[T]
	running chan struct{} // closed when the current run ends
}

// learned is what the runs so far have found.
type learned[T any] struct {
	value    T
	known    bool
	failures int // in a row
	triedAt  time.Time
}

// get returns the latest value. If there is none, it waits for the run that is under way.
func (f *fact[T]) get(ctx context.Context) learned[T] {
	if running := f.refresh(false); running != nil && !f.peek().known {
		select {
		case <-running:
		case <-ctx.Done():
		}
	}
	return f.peek()
}

func (f *fact[T]) peek() learned[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

// refresh starts a run if one is due or forced, and returns the one under way, or nil.
func (f *fact[T]) refresh(force bool) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait := factLife
	if f.latest.failures > 0 {
		wait = retryAfter << min(f.latest.failures-1, maxDoublings)
	}
	if f.running == nil && (force || time.Since(f.latest.triedAt) > wait) {
		f.running = make(chan struct{})
		go f.run()
	}
	return f.running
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
	if f.latest.failures++; err == nil {
		f.latest = learned[T]{value: value, known: true}
	}
	f.latest.triedAt = time.Now()
	close(f.running)
	f.running = nil
}
