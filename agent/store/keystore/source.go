package keystore

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
)

// retryAfter spaces out the attempts on a keyring that is locked or failing.
const retryAfter = 2 * time.Second

// ErrPending means that the first answer from the keyring is still awaited.
var ErrPending = errors.New("the keyring has not answered yet")

// Source gives a running agent the current key from memory. It reads the
// keyring only in the background, and only when the key has changed or is
// wanted and missing: an idle agent does nothing.
type Source struct {
	store Store
	state atomic.Pointer[reading]
	wake  chan struct{}
}

// reading is the outcome of one attempt.
type reading struct {
	entry entry
	key   string
	err   error
	at    time.Time
}

// Watch returns a Source that follows the key of the home dir until ctx ends.
// A key in Variable takes the stored one's place.
func Watch(ctx context.Context, dir string) *Source {
	s := &Source{store: Store{Dir: dir}, wake: make(chan struct{}, 1)}
	if key, set, err := FromEnvironment(); set {
		s.state.Store(&reading{key: key, err: err})
		return s
	}
	s.state.Store(&reading{err: ErrPending})
	if backend, _ := s.store.Backend(); backend != System {
		s.refresh(ctx) // a file cannot hang, so the very first call finds its key
	}
	_ = os.Mkdir(s.store.folder(), 0o700) // so that there is something to watch
	go s.follow(ctx)
	return s
}

// Key returns the key, or why there is none. It never waits.
func (s *Source) Key() (string, error) {
	current := s.state.Load()
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return current.key, current.err
}

// follow has a new key ready before the next call needs it. Where no watch is
// possible, each use of Key still prompts a look, and the key is one call late.
func (s *Source) follow(ctx context.Context) {
	var changed <-chan fsnotify.Event
	var eventsLost <-chan error
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer watcher.Close()
		_ = watcher.Add(s.store.folder())
		changed, eventsLost = watcher.Events, watcher.Errors
	}
	for {
		s.refresh(ctx)
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-changed:
		case <-eventsLost: //nolint:errcheck // Lost events call for the same look.
		}
	}
}

func (s *Source) refresh(ctx context.Context) {
	last := s.state.Load()
	next := new(reading)
	if next.entry, next.err = s.store.entry(); next.err == nil {
		if next.entry == last.entry && (last.err == nil || time.Since(last.at) < retryAfter) {
			return
		}
		next.key, next.err = s.store.call(ctx, next.entry.Backend, request{Op: opGet})
	}
	next.at = time.Now()
	s.state.Store(next)
}
