//go:build unix

package control_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
)

func serve(t *testing.T, dir string, handlers map[string]control.Handler) control.Client {
	t.Helper()
	socket := filepath.Join(dir, "agent.sock")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(socket, []byte("stale"), 0o600)); err != nil {
		t.Fatal(err)
	}
	listener, err := control.Listen(socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go control.Serve(listener, handlers)
	return control.Client{Socket: socket}
}

func TestAStaleSocketOnAVeryLongPathIsReplaced(t *testing.T) {
	client := serve(t, filepath.Join(t.TempDir(), strings.Repeat("long", 40)), map[string]control.Handler{
		control.OpStatus: func(context.Context, []byte) (any, error) { return control.Status{PID: 7}, nil },
	})
	if status, err := client.Status(t.Context()); err != nil || status.PID != 7 {
		t.Errorf("got %+v, %v", status, err)
	}
	if info, err := os.Stat(client.Socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
}

func TestBadRequestsFailAlone(t *testing.T) {
	client := serve(t, t.TempDir(), map[string]control.Handler{
		"echo":  func(_ context.Context, request []byte) (any, error) { return string(request), nil },
		"panic": func(context.Context, []byte) (any, error) { panic("a private value") },
	})
	for op, request := range map[string]string{"set": "", "panic": "", "echo": strings.Repeat("x", 5<<20)} {
		if _, err := control.Call[string](t.Context(), client, op, request); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v", op, err)
		}
	}
	if got, err := control.Call[string](t.Context(), client, "echo", []int{1}); err != nil || got != "[1]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestHangingUpCancelsTheHandler(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	cancelled := make(chan struct{})
	client := serve(t, t.TempDir(), map[string]control.Handler{"wait": func(ctx context.Context, _ []byte) (any, error) {
		hangUp()
		<-ctx.Done()
		close(cancelled)
		return nil, ctx.Err()
	}})
	if _, err := control.Call[string](ctx, client, "wait", ""); err == nil {
		t.Error("the call succeeded")
	}
	agenttest.Await(t, "the handler to be cancelled", cancelled)
}

func TestNoAgent(t *testing.T) {
	if _, err := (control.Client{Socket: filepath.Join(t.TempDir(), "s")}).Status(t.Context()); !errors.Is(err, control.ErrNotRunning) {
		t.Errorf("got %v", err)
	}
}
