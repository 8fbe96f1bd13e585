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
	"testing/synctest"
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

// pipes is a network in memory, on which a test's clock can run ahead.
type pipes chan net.Conn

func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestTheConnectionIsKeptThroughAPauseAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials, requests atomic.Int32
		network := make(pipes)
		server := &http.Server{IdleTimeout: 400 * time.Second, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) })}
		go func() { _ = server.Serve(network) }()
		defer server.Close()
		client, service := NewClient(func() (string, error) { return "key", nil }), config.Jev{BaseURL: "http://127.0.0.1"}
		l, _ := client.lineTo(service)
		l.transport.Load().DialContext = func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			near, far := net.Pipe()
			network <- far
			return near, nil
		}
		quietFor := func(d time.Duration) bool {
			synctest.Wait()
			before := requests.Load()
			time.Sleep(d)
			return requests.Load() == before
		}

		settings, change := context.WithCancel(t.Context())
		go client.KeepWarm(settings, service)
		time.Sleep(10*time.Minute + time.Second)
		if _, _ = client.Ask(t.Context(), Request{Service: service}); dials.Load() != 1 {
			t.Errorf("%d connections were made", dials.Load())
		}
		if change(); !quietFor(time.Hour) {
			t.Error("requests went on after a change of settings")
		}
		go client.KeepWarm(t.Context(), service)
		if time.Sleep(keepWarmFor + time.Second); !quietFor(time.Hour) {
			t.Error("requests went on for ever")
		}
	})
}
