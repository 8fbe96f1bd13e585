package notice

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"jevctl/agent/store/home"
)

func TestANoticeIsHeardOnceUntilItChangesOrItsCauseReturns(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	first, second := Notice{"a/../b:c", "one", "run x"}, Notice{"a/../b:c", "two", ""}
	expect := func(err error, want ...Notice) {
		t.Helper()
		if got := Deliver(h); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
	expect(Post(h, first), first)
	expect(Post(h, first))
	expect(Post(h, second), second)
	expect(Withdraw(h, second.Topic))
	expect(Post(h, second), second)

	// A notice that is out of date before it is heard is never heard.
	_ = Post(h, first)
	expect(Post(h, second))
	_ = Post(h, first)
	expect(Withdraw(h, first.Topic))
}

func TestOnlyOneOfSeveralHooksDeliversANotice(t *testing.T) {
	h := home.Home{Dir: t.TempDir()}
	if err := Post(h, Notice{Topic: "topic", Text: "text"}); err != nil {
		t.Fatal(err)
	}
	var heard atomic.Int64
	var hooks sync.WaitGroup
	for range 16 {
		hooks.Go(func() { heard.Add(int64(len(Deliver(h)))) })
	}
	hooks.Wait()
	if heard.Load() != 1 {
		t.Errorf("heard %d times", heard.Load())
	}
}
