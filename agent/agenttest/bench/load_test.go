//go:build linux

package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// atOnce runs n calls together, each of which must be delivered.
func (w *world) atOnce(n int, call func() error) {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = call() })
	}
	all.Wait()
	w.must(errors.Join(errs...))
}

// sockets opens threads that each send their history, and then a short call. They stay open until the result is called.
func (w *world) sockets(t *target, n int, c *call) (closeAll func()) {
	ctx, cancel := context.WithCancel(context.Background())
	first := slices.Concat([]byte(`{"type":"response.create",`), c.body[1:])
	next := slices.Concat([]byte(`{"type":"response.create","previous_response_id":"resp_1",`), newCall(w, 3000).body[1:])
	w.atOnce(n, func() error {
		for frames := [][]byte{first, next}; ; frames = frames[:1] {
			conn, _, err := websocket.Dial(ctx, t.url, &websocket.DialOptions{HTTPHeader: c.header}) //nolint:bodyclose // Dial closes it
			if err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
			for _, frame := range frames {
				if _, err = exchange(conn, frame); err != nil {
					break
				}
			}
			if !errors.Is(err, errResend) || len(frames) == 1 {
				return err
			}
		}
	})
	return cancel
}

// retryStops has upstream stop n routed threads, which then all retry with a body of that size.
func (w *world) retryStops(t *target, n, size int) {
	retries := make(chan agenttest.Call, n)
	for i := range n {
		call := agenttest.Call{Thread: fmt.Sprint("thread-", i), Turn: fmt.Sprint("turn-", i), Prompt: "Build it."}
		header, body := call.Build(agenttest.APIKey)
		header.Set(stopHeader, "yes")
		if _, err := t.post(header, body); err == nil {
			w.Fatal("the call was not stopped")
		}
		retries <- call
	}
	padding := bytes.Repeat([]byte(" "), size)
	w.atOnce(n, func() error {
		header, body := (<-retries).Build(agenttest.APIKey)
		_, err := t.post(header, append(body, padding...))
		return err
	})
}

// BenchmarkLoad gives each load an agent of its own, and prints its peak memory and what is left a minute later.
func BenchmarkLoad(b *testing.B) {
	w := newWorld(b)
	thread, large := newCall(b, 10<<20), newCall(b, 20<<20)
	zstdHeader := large.header.Clone()
	zstdHeader.Set("Content-Encoding", "zstd")
	compressed := sync.OnceValue(func() []byte { return zstdStream(large.body) })
	bomb := func(size int) func() []byte {
		return sync.OnceValue(func() []byte { return zstdStream(bytes.Repeat([]byte("boom"), size/4)) })
	}
	posts := func(n int, body func() []byte) func(*target) {
		return func(t *target) {
			w.atOnce(n, func() (err error) { _, err = t.post(zstdHeader, body()); return err })
		}
	}
	plain := func(t *target) {
		w.atOnce(64, func() (err error) { _, err = t.post(large.header, large.body); return err })
	}
	sockets := func(t *target) { w.sockets(t, 50, thread)() }
	active, off := routing(), []string{"enabled=false"}
	var loaded []*target
	for _, load := range []struct {
		name     string
		settings []string
		calls    int
		run      func(*target)
	}{
		{"sockets_off", off, 100, sockets},
		{"sockets_shadow", nil, 100, sockets},
		{"sockets_active", active, 100, sockets},
		{"most_sockets_and_zstd", active, 64, func(t *target) {
			defer w.sockets(t, 128, newCall(b, 500_000))()
			posts(64, compressed)(t)
		}},
		{"plain_shadow", nil, 64, plain},
		{"plain_active", active, 64, plain},
		{"retries_of_stops", active, 128, func(t *target) { w.retryStops(t, 64, 20<<20) }},
		{"zstd_active", active, 64, posts(64, compressed)},
		{"bombs_of_256MiB", active, 32, posts(32, bomb(256<<20))},
		{"bombs_of_60MiB", active, 32, posts(32, bomb(60<<20))},
	} {
		b.Run(load.name, func(b *testing.B) {
			t := w.jevctl(load.name, load.settings...)
			load.run(t)
			calls := agenttest.Records[record.Call](t.machine, record.KindCall, load.calls)
			undecided := slices.DeleteFunc(slices.Clone(calls), func(c record.Call) bool { return c.FallbackReason != "memory_full" })
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(t.mebibytes("VmHWM"), "peak-MiB")
			b.ReportMetric(float64(len(undecided)), "calls-past-the-budget")
			loaded = append(loaded, t)
			time.Sleep(time.Second) // a run this long is not repeated
		})
	}
	if testing.Short() {
		return
	}
	time.Sleep(time.Minute)
	for _, t := range loaded {
		fmt.Printf("memory a minute after %-16s %5.1f MiB\n", t.name, t.mebibytes("VmRSS"))
	}
}
