package service

import (
	"bufio"
	"context"
	"io"
	"testing"

	"jevctl/agent/store/home"
)

func TestLastLines(t *testing.T) {
	for n, want := range []string{"", "cut", "\ncut", "one\n\ncut", "one\n\ncut"} {
		if got := string(lastLines([]byte("one\n\ncut"), n)); got != want {
			t.Errorf("the last %d lines are %q, want %q", n, got, want)
		}
	}
}

func TestLogsFollowARotation(t *testing.T) {
	s := New(home.Home{Dir: t.TempDir()}, home.Manifest{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	lines := bufio.NewScanner(r)
	for i, step := range []struct{ file, want string }{
		{"old\nlast\n", "last"},
		{"old\nlast\nappended\n", "appended"},
		{"rotated\n", "rotated"},
	} {
		if err := home.WriteFile(s.home.Log(), []byte(step.file)); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			go func() { w.CloseWithError(s.Logs(ctx, w, 1, true)) }()
		}
		if lines.Scan(); lines.Text() != step.want {
			t.Fatalf("got %q (%v), want %q", lines.Text(), lines.Err(), step.want)
		}
	}
}
