package codexinfo

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func testFact[T any](t *testing.T, learn func(context.Context) (T, error)) *fact[T] {
	return &fact[T]{ctx: t.Context(), log: slog.New(slog.DiscardHandler), learn: learn}
}

func TestACodexThatCannotTellIsAskedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs, problem := 0, errors.New("no answer")
		f := testFact(t, func(context.Context) (int, error) {
			runs++
			return 7, problem
		})
		use := func(seconds int) (known bool) {
			for range seconds {
				time.Sleep(time.Second)
				known = f.get(t.Context()).known
			}
			return known
		}
		if known := use(3600); known || runs > 20 {
			t.Errorf("known: %v, after %d runs in an hour", known, runs)
		}
		runs, problem = 0, nil
		if known := use(330); !known || runs != 1 {
			t.Errorf("known: %v, after %d more runs", known, runs)
		}
	})
}

func TestAFailedRefreshKeepsTheValueAndIsSoonTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		f := testFact(t, func(context.Context) (int, error) {
			if runs++; runs == 2 {
				return 0, errors.New("no answer")
			}
			return runs, nil
		})
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{0, 1}, {2 * time.Hour, 1}, {time.Minute, 3}} {
			time.Sleep(step.after)
			f.refresh(false)
			synctest.Wait()
			if got := f.peek(); !got.known || got.value != step.want {
				t.Fatalf("after run %d: %d, known: %v", runs, got.value, got.known)
			}
		}
	})
}
