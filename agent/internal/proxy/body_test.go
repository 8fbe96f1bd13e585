package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
