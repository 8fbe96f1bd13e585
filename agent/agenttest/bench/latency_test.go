//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"cmp"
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
	"jevctl/agent/codex"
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

// provenRouted fails unless the calls were rewritten and recorded: each on a fresh answer of
// Jev's, or inside a turn with no question. The first two calls of each size may differ.
func (w *world) provenRouted(targets ...*target) {
	for _, t := range targets {
		if !t.routes {
			continue
		}
		others := slices.DeleteFunc(agenttest.Records[record.Call](t.machine, record.KindCall, 1), func(c record.Call) bool {
			return (c.JevAnswer == record.Fresh) != t.inTurn && c.ActualModel != c.AskedModel && c.Input != nil
		})
		if len(others) > 2*len(sizes) {
			w.Fatalf("%s: %d calls were not routed so, such as %+v", t.name, len(others), others[len(others)-1])
		}
	}
}

// raceSizes races the targets at each size, with a call that send has made ready.
func (w *world) raceSizes(title string, targets []*target, send func(*target, *call) (time.Duration, error)) {
	for _, size := range sizes {
		c, sent := newCall(w, size.bytes), map[*target]bool{}
		w.race(title+" "+size.name, roundsFor(size.bytes), targets, func(t *target) (timings, error) {
			// The router takes a thread's size from the last usage, so the turn starts after one call.
			if t.inTurn && sent[t] {
				c.setTurn(fmt.Sprintf("turn-%012d", size.bytes))
			} else {
				c.newTask()
			}
			sent[t] = true
			took, err := send(t, c)
			return timings{took}, err
		})
	}
	w.provenRouted(targets...)
}

func (w *world) raceHTTP(targets ...*target) {
	w.raceSizes("plain", targets, func(t *target, c *call) (time.Duration, error) { return t.post(c.header, c.body) })
}

func BenchmarkFirstEvent(b *testing.B) {
	w := newWorld(b)
	w.raceHTTP(w.floor(), w.inTurn(), w.routed(), w.jevctl("shadow"), w.jevctl("off", "enabled=false"))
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
	w.raceSizes("zstd", []*target{w.floor(), w.inTurn(), w.routed(), w.jevctl("shadow"), w.jevctl("off", "enabled=false")}, func(t *target, c *call) (time.Duration, error) {
		c.header.Set("Content-Encoding", "zstd")
		return t.post(c.header, zstdStream(c.body))
	})
}

var errResend = errors.New("the proxy wants the whole history")

// exchange returns the time to a frame's first event, and reads the reply to its end.
func exchange(conn *websocket.Conn, frame []byte) (first time.Duration, err error) {
	start := time.Now()
	err = conn.Write(context.Background(), websocket.MessageText, frame)
	for event := []byte{}; err == nil && !bytes.Contains(event, []byte("response.completed")); {
		if _, event, err = conn.Read(context.Background()); string(event) == codex.ResendEvent {
			err = errResend
		}
		first = cmp.Or(first, time.Since(start))
	}
	return first, err
}

func BenchmarkWebSocket(b *testing.B) {
	w := newWorld(b)
	targets := []*target{w.floor(), w.inTurn(), w.routed()}
	sockets := map[*target]*websocket.Conn{}
	for _, t := range targets {
		conn, _, err := websocket.Dial(context.Background(), t.url, &websocket.DialOptions{HTTPHeader: agenttest.APIKey.Header()}) //nolint:bodyclose // Dial closes it
		w.must(err)
		defer conn.CloseNow() //nolint:errcheck // the benchmark is over
		sockets[t] = conn
	}
	w.raceSizes("websocket", targets, func(t *target, c *call) (time.Duration, error) {
		return exchange(sockets[t], append([]byte(`{"type":"response.create",`), c.body[1:]...))
	})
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
