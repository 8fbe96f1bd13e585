package jev

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"jevctl/agent/store/config"
)

func TestATimeoutDropsAPooledConnectionButNotOneThatIsBeingMade(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/silent" {
			<-r.Context().Done()
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	l := newLine(config.Jev{BaseURL: server.URL}, "key")
	l.transport.Load().TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	dialing, connect, abandoned := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	var dials atomic.Int32
	l.transport.Load().DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			close(dialing)
			<-connect
			abandoned <- ctx.Err()
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	timeOut := func(path string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if _, err := l.send(ctx, http.MethodGet, path, nil); !errors.Is(err, Timeout) {
			t.Fatalf("%s: got %v", path, err)
		}
	}
	succeed := func() {
		t.Helper()
		if _, err := l.send(t.Context(), http.MethodGet, "/", nil); err != nil {
			t.Fatal(err)
		}
	}

	timeOut("/")
	<-dialing
	close(connect)
	if err := <-abandoned; err != nil {
		t.Errorf("the slow connection was given up: %v", err)
	}

	succeed()
	succeed()
	before := dials.Load()
	timeOut("/silent")
	if succeed(); dials.Load() == before {
		t.Error("the silent connection was used again")
	}
}
