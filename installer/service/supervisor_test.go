package service

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"jevctl/agent/control"
)

func TestFreezes(t *testing.T) {
	for pause, want := range map[time.Duration]bool{2 * time.Second: false, 9 * time.Second: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			began := time.Now()
			frozen := freezes(ctx, func(ctx context.Context, alive func()) {
				for ctx.Err() == nil {
					alive()
					select {
					case <-ctx.Done():
					case <-time.After(pause):
					}
				}
			})
			if frozen != want || frozen && time.Since(began) > 12*time.Second {
				t.Errorf("with an answer every %v, frozen is %v after %v", pause, frozen, time.Since(began))
			}
		})
	}
}

func TestALateAnswerIsASignOfLife(t *testing.T) {
	t.Parallel()
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(tick + time.Second) }))
	defer slow.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	heard := false
	control.Port{Address: slow.Listener.Addr().String()}.Heartbeat(ctx, func() { heard = true; cancel() })
	if !heard {
		t.Error("the answer did not count")
	}
}
