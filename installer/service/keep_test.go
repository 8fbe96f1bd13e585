package service

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestFreezes(t *testing.T) {
	silent := func(ctx context.Context) bool { <-ctx.Done(); return false }
	asleep := func(context.Context) bool { time.Sleep(8 * time.Hour); return false }
	for name, c := range map[string]struct {
		// checks are answered by these in turn, and then always.
		checks []func(context.Context) bool
		frozen bool
	}{
		"frozen":                        {[]func(context.Context) bool{nil, silent, silent, silent, silent, silent}, true},
		"slow twice":                    {[]func(context.Context) bool{silent, silent, silent, silent, nil, silent, silent}, false},
		"asleep, and then slow to wake": {[]func(context.Context) bool{asleep, silent, silent}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 9*time.Hour)
			defer cancel()
			began, n := time.Now(), 0
			frozen := freezes(ctx, func(ctx context.Context) bool {
				n++
				return n > len(c.checks) || c.checks[n-1] == nil || c.checks[n-1](ctx)
			})
			if frozen != c.frozen || frozen && time.Since(began) > 12*time.Second {
				t.Errorf("%s: frozen is %v after %v", name, frozen, time.Since(began))
			}
		})
	}
}
