// Command demo walks through jevctl on a throwaway machine. scripts/demo runs it.
//
// All that it shows is the output of real commands, or is read from their records.
// It fails if a step does not go as it says, and cleans up however it ends.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	ok := perform(ctx, os.Stdout, os.Stderr)
	stop()
	if !ok {
		os.Exit(1)
	}
}

// perform gives the tour, and reports whether it went through.
func perform(ctx context.Context, out, errs io.Writer) bool {
	s := &stage{errs: errs}
	ended := s.start(func() { newTour(ctx, s, out).walk() })
	select {
	case <-ended:
	case <-ctx.Done():
		// The tour stops by itself before its next command, unless it waits for a process that the signal ended.
		select {
		case <-ended:
		case <-time.After(5 * time.Second):
		}
	}
	s.mu.Lock()
	cleanups := s.cleanups
	s.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		<-s.start(cleanup)
	}
	return !s.failed.Load() && ctx.Err() == nil
}

// stage is an agenttest.TB outside a test.
type stage struct {
	errs     io.Writer
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

// start runs f on a goroutine of its own, which a failure ends.
func (s *stage) start(f func()) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer func() {
			if problem := recover(); problem != nil {
				s.Errorf("%v\n%s", problem, debug.Stack())
			}
		}()
		f()
	}()
	return ended
}

func (*stage) Helper() {}

func (s *stage) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *stage) Errorf(format string, args ...any) {
	s.failed.Store(true)
	fmt.Fprintf(s.errs, "demo: "+format+"\n", args...)
}

func (s *stage) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *stage) Skipf(format string, args ...any) { s.Fatalf(format, args...) }
