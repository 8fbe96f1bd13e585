package proxy_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"jevctl/agent/internal/proxy"
)

func TestARequestNeverSendsMemoryThatWentToAnotherCall(t *testing.T) {
	budget := proxy.NewBudget(proxy.DefaultBudget)
	hold := func(text string) (*proxy.Body, *http.Request) {
		memory, req := budget.Body(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(text))
		if body, err := memory.Hold(req); err != nil || string(body) != text {
			t.Fatalf("got %q, %v", body, err)
		}
		return memory, req
	}
	memory, first := hold("the first thread")
	memory.Release()
	_, second := hold("another's thread")

	retry, _ := first.GetBody()
	for _, body := range []io.Reader{first.Body, retry} {
		if sent, err := io.ReadAll(body); err == nil || len(sent) > 0 {
			t.Errorf("after its release the first request sent %q, %v", sent, err)
		}
	}
	if sent, _ := io.ReadAll(second.Body); string(sent) != "another's thread" {
		t.Errorf("the second request sent %q", sent)
	}
}

func TestOneUrgentCallAtATimePassesTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		budget, read := proxy.NewBudget(size*3/2), make(chan *proxy.Body, 4)
		for range cap(read) {
			go func() {
				memory := budget.Body()
				memory.Urgent = func() bool { return true }
				if text, err := memory.ReadAll(bytes.NewReader(make([]byte, size)), size); err != nil || len(text) != size {
					t.Errorf("read %d bytes, %v", len(text), err)
				}
				read <- memory
			}()
		}
		for range cap(read) {
			if time.Sleep(time.Second); len(read) > 2 {
				t.Errorf("%d calls are in memory, where one fits and one may pass the budget", len(read))
			}
			(<-read).Release()
		}
	})
}

func TestAnUrgentCallDoesNotWaitOutAnotherThatUpstreamHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		budget, start := proxy.NewBudget(size/2), time.Now()
		for range 3 {
			memory := budget.Body()
			defer memory.Release()
			memory.Urgent = func() bool { return time.Since(start) < time.Minute }
			if _, err := memory.ReadAll(bytes.NewReader(make([]byte, size)), size); err != nil {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
		}
	})
}

func TestOutputThatOvertakesTheUploadDoesNotBreakIt(t *testing.T) {
	const text = "the whole thread"
	for _, sent := range []int{3, len(text)} {
		memory := proxy.NewBudget(proxy.DefaultBudget).Body()
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(text))
		if _, err := memory.Hold(req); err != nil {
			t.Fatal(err)
		}
		_, _ = req.Body.Read(make([]byte, sent))
		memory.ReleaseIfSent()
		if rest, err := io.ReadAll(req.Body); err != nil || string(rest) != text[sent:] {
			t.Errorf("after %d bytes came %q, %v", sent, rest, err)
		}
	}
}
