// Package agenttest is the world that jevctl's tests, benchmarks and demo run
// in: a scripted OpenAI ([OpenAI]), a scripted Jev ([Jev]) and a throwaway
// [Machine] with a built jevctl and the real Codex CLI.
//
// Nothing started here touches the real home, holds a real credential or can
// reach beyond loopback, and all of it ends with the test. The package is not
// part of the binary, and imports none of the code that decides or forwards.
package agenttest

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"jevctl/agent/codex/cli"
)

// Patience is the longest that any helper waits. It only ends a test that has
// already failed, so it allows for a badly overloaded machine.
const Patience = 3 * time.Minute

// TB is the part of [testing.TB] that this package needs.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Missing skips a test that needs something this machine lacks. In CI, where
// nothing may be missing, it fails the test.
func Missing(t TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must provide %s", what)
	}
	t.Skipf("skipped: needs %s", what)
}

// Eventually polls for a state that announces itself in no other way, such as
// a file that another process writes.
func Eventually(t TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Await waits for a channel to deliver or close.
func Await[T any](t TB, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Context ends with the test, or when [Patience] runs out.
func Context(t TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t TB, err error) {
	t.Helper()
	if failure, ok := errors.AsType[*cli.Error](err); ok {
		t.Fatalf("%v\n%s", err, failure.Stderr)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A Gate holds a scripted reply until the test releases it.
type Gate struct {
	reached, released chan struct{}
	reach, release    sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	return &Gate{reached: make(chan struct{}), released: make(chan struct{})}
}

// Wait returns once a reply is being held.
func (g *Gate) Wait(t TB) {
	t.Helper()
	Await(t, "a request to reach the held reply", g.reached)
}

// Release lets held replies, and all later ones, go on.
func (g *Gate) Release() { g.release.Do(func() { close(g.released) }) }

// pass reports whether the gate opened before ctx ended. A nil gate is open.
func (g *Gate) pass(ctx context.Context) bool {
	if g == nil {
		return true
	}
	g.reach.Do(func() { close(g.reached) })
	select {
	case <-g.released:
		return true
	case <-ctx.Done():
		return false
	}
}
