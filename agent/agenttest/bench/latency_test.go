//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true}, Timeout: time.Minute}

// post returns the time to the first event, and reads the reply to its end.
func (t *target) post(header http.Header, body []byte) (time.Duration, error) {
	if t.adapt != nil {
		body = t.adapt(body)
	}
	req, err := http.NewRequest(http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header = header
	start := time.Now()
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	stream := bufio.NewReader(resp.Body)
	for line := []byte{}; err == nil && !bytes.HasPrefix(line, []byte("data:")); {
		line, err = stream.ReadSlice('\n')
	}
	first := time.Since(start)
	if rest, _ := io.ReadAll(stream); !bytes.Contains(rest, []byte("response.completed")) {
		return 0, fmt.Errorf("%s: status %d, and no whole reply", t.name, resp.StatusCode)
	}
	return first, nil
}

type timings []time.Duration

func (t timings) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(t))[int(q*float64(len(t)-1))].Seconds() * 1000
}

// race times every target in each round, in a new order, and prints each against the first.
func (w *world) race(title string, rounds int, targets []*target, measure func(*target) (timings, error)) {
	const warmUp = 3
	times := map[*target]timings{}
	order := slices.Clone(targets)
	for round := range warmUp + rounds {
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, t := range order {
			took, err := measure(t)
			w.must(err)
			if round >= warmUp {
				times[t] = append(times[t], took...)
			}
			time.Sleep(2 * time.Millisecond) // what one target does after its reply is not charged to the next
		}
	}
	floor := times[targets[0]]
	for _, t := range targets {
		p50, p99 := times[t].quantile(0.5), times[t].quantile(0.99)
		fmt.Printf("%-16s %-13s p50 %8.2f ms %6.2fx   p99 %8.2f ms %6.2fx\n", title, t.name, p50, p50/floor.quantile(0.5), p99, p99/floor.quantile(0.99))
	}
}

func roundsFor(size int) int { return min(300, max(40, 100_000_000/size)) }

// provenRouted fails unless every call ran on a fresh answer of Jev's and was recorded.
func (w *world) provenRouted(t *target) {
	for _, c := range agenttest.Records[record.Call](t.machine, record.KindCall, 1) {
		if c.JevAnswer != record.Fresh || c.ActualModel == c.AskedModel || c.Input == nil {
			w.Fatalf("a call was not routed: %+v", c)
		}
	}
}

func (w *world) raceHTTP(targets ...*target) {
	for _, size := range sizes {
		c := newCall(w, size.bytes)
		w.race("plain "+size.name, roundsFor(size.bytes), targets, func(t *target) (timings, error) {
			c.newTask()
			took, err := t.post(c.header, c.body)
			return timings{took}, err
		})
	}
	w.provenRouted(targets[1])
}

func BenchmarkFirstEvent(b *testing.B) {
	w := newWorld(b)
	w.raceHTTP(w.floor(), w.routed(), w.jevctl("shadow"), w.jevctl("off", "enabled=false"))
}

func BenchmarkPeers(b *testing.B) {
	w := newWorld(b)
	w.raceHTTP(w.floor(), w.routed(), w.openAIProxy(), w.opencodex())
}

// zstdStream compresses as Codex does, without stating the size.
func zstdStream(body []byte) []byte {
	var wire bytes.Buffer
	encoder, _ := zstd.NewWriter(&wire, zstd.WithWindowSize(2<<20), zstd.WithEncoderConcurrency(1))
	_, _ = encoder.Write(body)
	_ = encoder.Close()
	return wire.Bytes()
}

func BenchmarkZstd(b *testing.B) {
	w := newWorld(b)
	targets := []*target{w.floor(), w.routed()}
	for _, size := range sizes {
		c := newCall(b, size.bytes)
		c.header.Set("Content-Encoding", "zstd")
		w.race("zstd "+size.name, roundsFor(size.bytes), targets, func(t *target) (timings, error) {
			c.newTask()
			took, err := t.post(c.header, zstdStream(c.body))
			return timings{took}, err
		})
	}
	w.provenRouted(targets[1])
}

func BenchmarkWebSocket(b *testing.B) {
	w, ctx := newWorld(b), context.Background()
	targets := []*target{w.floor(), w.routed()}
	sockets := map[*target]*websocket.Conn{}
	for _, t := range targets {
		conn, _, err := websocket.Dial(ctx, t.url, &websocket.DialOptions{HTTPHeader: agenttest.APIKey.Header()}) //nolint:bodyclose // Dial closes it
		w.must(err)
		defer conn.CloseNow() //nolint:errcheck // the benchmark is over
		sockets[t] = conn
	}
	for _, size := range sizes {
		c := newCall(b, size.bytes)
		w.race("websocket "+size.name, roundsFor(size.bytes), targets, func(t *target) (timings, error) {
			c.newTask()
			frame := append([]byte(`{"type":"response.create",`), c.body[1:]...)
			start := time.Now()
			w.must(sockets[t].Write(ctx, websocket.MessageText, frame))
			_, event, err := sockets[t].Read(ctx)
			took := time.Since(start)
			for err == nil && !bytes.Contains(event, []byte("response.completed")) {
				_, event, err = sockets[t].Read(ctx)
			}
			return timings{took}, err
		})
	}
	w.provenRouted(targets[1])
}

func BenchmarkManyStreams(b *testing.B) {
	const streams = 64
	w := newWorld(b)
	targets := []*target{w.floor(), w.routed()}
	for _, size := range sizes[:2] {
		calls := []*call{newCall(b, size.bytes)}
		for len(calls) < streams {
			calls = append(calls, calls[0].clone())
		}
		w.race("64 at once "+size.name, 30, targets, func(t *target) (timings, error) {
			took, errs := make(timings, streams), make([]error, streams)
			var all sync.WaitGroup
			for i, c := range calls {
				c.newTask()
				all.Go(func() { took[i], errs[i] = t.post(c.header, c.body) })
			}
			all.Wait()
			return took, errors.Join(errs...)
		})
	}
	w.provenRouted(targets[1])
}
