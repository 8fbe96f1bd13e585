package keystore

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/keystore/nobus"
)

// onPrivateBus points this process at a new bus with nothing on it.
func onPrivateBus(t *testing.T) (*agenttest.Bus, Store) {
	t.Helper()
	bus := agenttest.NewMachine(t, agenttest.Options{}).StartBus()
	t.Setenv(nobus.Variable, bus.Address)
	t.Setenv("GORACE", "atexit_sleep_ms=0") // or each helper, which is this test binary, lingers for a second
	t.Setenv(Variable, "")
	return bus, Store{Dir: t.TempDir()}
}

func wantChoice(t *testing.T, s Store, want Backend) {
	t.Helper()
	if backend, err := s.Choose(t.Context(), ""); backend != want || (err != nil) != (want == "") {
		t.Fatalf("Choose = %q, %v; want %q", backend, err, want)
	}
}

func TestSecretServiceRoundTrip(t *testing.T) {
	bus, s := onPrivateBus(t)
	wantChoice(t, s, File)
	bus.Unlock()
	wantChoice(t, s, SecretService)

	other := Store{Dir: t.TempDir()}
	mustSet(t, other, SecretService, "made-up-other")
	roundTrip(t, s, SecretService)
	wantKey(t, other, "made-up-other")

	// A service has no bus address, only its runtime folder.
	t.Setenv(nobus.Variable, "")
	t.Setenv("XDG_RUNTIME_DIR", filepath.Dir(strings.TrimPrefix(bus.Address, "unix:path=")))
	wantKey(t, other, "made-up-other")

	// Nor does a login without the bus move the key to a file unasked.
	t.Setenv("XDG_RUNTIME_DIR", "")
	wantChoice(t, other, "")
}

func TestChangingTheBackendLeavesOneCopy(t *testing.T) {
	bus, s := onPrivateBus(t)
	bus.Unlock()
	mustSet(t, s, File, "made-up-first")
	for _, move := range [][2]Backend{{File, SecretService}, {SecretService, File}} {
		mustSet(t, s, move[1], "made-up-moved")
		wantKey(t, s, "made-up-moved")
		if _, err := s.call(t.Context(), move[0], request{Op: opGet}); !errors.Is(err, ErrNoKey) {
			t.Errorf("%s after the move: %v", move[0], err)
		}
	}
}

func TestLockedKeyringIsRetried(t *testing.T) {
	bus, s := onPrivateBus(t)
	bus.Unlock()
	mustSet(t, s, SecretService, "made-up")
	bus.Lock()

	wantChoice(t, s, "")
	s.Prompt = true // with no desktop, the dialog is dismissed at once
	if err := s.Set(t.Context(), SecretService, "made-up-refused"); !errors.Is(err, ErrLocked) {
		t.Errorf("Set: %v", err)
	}
	source := Watch(t.Context(), s.Dir)
	awaitKey(t, source, "", ErrLocked)
	bus.Unlock()
	awaitKey(t, source, "made-up", nil)
}

func TestHangingKeyringEndsAtTheDeadline(t *testing.T) {
	bus, s := onPrivateBus(t)
	keyring := bus.Unlock()
	mustSet(t, s, SecretService, "made-up")
	if err := keyring.Cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	if _, err := callHelper(t.Context(), request{Op: opGet}, 100*time.Millisecond); err == nil || !strings.Contains(err.Error(), "no answer within") {
		t.Errorf("callHelper: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if key, err := Watch(ctx, s.Dir).Key(); key != "" || err == nil {
		t.Errorf("Key = %q, %v", key, err)
	}
}

// This pins the order in which Go initialises nobus and the keyring library.
func TestCommandsStayOffTheBus(t *testing.T) {
	m := agenttest.NewMachine(t, agenttest.Options{})
	socket := filepath.Join(m.Dir, "bus")
	stalled, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	dialled := make(chan struct{}, 1)
	go func() {
		for conn, err := stalled.Accept(); err == nil; conn, err = stalled.Accept() {
			select {
			case dialled <- struct{}{}:
			default:
			}
			conn.Close()
		}
	}()
	m.Env = append(m.Env, nobus.Variable+"=unix:path="+socket)

	for _, command := range []string{"--version", "hook", "status", "key status", "key delete"} {
		if m.Run("jevctl", strings.Fields(command)...); len(dialled) > 0 {
			t.Fatalf("`jevctl %s` dialled the bus", command)
		}
	}
	// The helper is a child, so it finds the bus only if children get the address back.
	if m.Run("jevctl", "key", "set"); len(dialled) == 0 {
		t.Error("`jevctl key set` did not look for the system's keyring")
	}
}

func TestNoBusIsLaunched(t *testing.T) {
	m := agenttest.NewMachine(t, agenttest.Options{})
	launcher, trace := filepath.Join(m.Dir, "bin", "dbus-launch"), filepath.Join(m.Dir, "launched")
	if err := os.WriteFile(launcher, []byte("#!/bin/sh\ntouch "+trace+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	set := m.Command("jevctl", "key", "set")
	set.Stdin = strings.NewReader("made-up")
	m.Start(set).Succeed()
	if _, err := os.Stat(trace); err == nil {
		t.Error("dbus-launch was run")
	}
}
