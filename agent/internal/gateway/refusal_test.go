package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"jevctl/agent/agenttest"
)

func TestARefusalOfUpstreamsOwnReachesCodexAndStaysOnItsModel(t *testing.T) {
	for code, status := range map[string]int{"misalignment_policy_violation": 403, "cyber_policy": 400, "never_seen": 429} {
		r := newRig(t, nil)
		r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
		stop := agenttest.Fail(status, code, "no")
		r.openai.Always(agenttest.Main, stop)
		for range 3 { // as Codex retries
			if got := r.call(loop()); got.status != status || got.body != stop.Body {
				t.Errorf("%s: got %+v", code, got)
			}
			c := r.dial()
			if c.send(); c.receive().Get("error.code").Str != code {
				t.Errorf("%s did not reach a WebSocket", code)
			}
		}
		r.expectSent(luna, luna, luna, luna, luna, luna)
	}
}

func TestWhateverFollowsAStopItsRetriesStayOnTheModel(t *testing.T) {
	stop, busy := agenttest.Fail(403, "misalignment_policy_violation", "no"), agenttest.Fail(429, "rate_limit_exceeded", "wait")
	outage := agenttest.Fail(502, "", "down")
	for name, call := range map[string]func(*rig){"http": func(r *rig) { r.call(loop()) }, "websocket": func(r *rig) { r.dial().step() }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.jev.Script(agenttest.Route, choices("luna", "sol")...)
			r.openai.Script(agenttest.Main, stop, busy, outage, outage, outage, stop)
			for range 6 {
				call(r)
			}
			r.call(loop(1)) // a stop in mid-reply leaves the retry a longer history
			r.call(loop(1, 127))
			r.expectSent(luna, luna, luna, luna, luna, luna, luna, sol)
		})
	}
}

func TestAStopOfCodexsOwnRequestIsNotRoutedAround(t *testing.T) {
	r := newRig(t, nil)
	r.withBudget(1 << 20)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	r.openai.Script(agenttest.Main, agenttest.Fail(403, "misalignment_policy_violation", "no"))
	r.post(padded("thread", 2<<20))
	r.post(padded("thread", 0))
	r.expectSent(terra, terra)
}

func TestASafetyStopInsideTheStreamReachesCodex(t *testing.T) {
	const stop = "data: {\"type\":\"response.failed\",\"response\":{\"error\":{\"code\":\"bio_policy\"}}}\n\n"
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stop) })
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	if got := r.call(loop()); got.body != stop {
		t.Errorf("got %+v", got)
	}
	r.expect(luna + " jev  failed")
}

func TestACompressedReplyIsReadAndRecorded(t *testing.T) {
	const events = `data: {"type":"codex.rate_limits","rate_limits":{"primary":{"used_percent":42,"window_minutes":300}}}

data: {"type":"response.completed","response":{"service_tier":"default","usage":{"input_tokens":7},"input_transformations":[{"reason":"model_mismatch"},{"reason":"model_mismatch"}]}}

`
	for _, encoding := range []string{"gzip", "zstd"} {
		var calls atomic.Int32
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			reply := events
			w.Header().Set("Content-Encoding", req.Header.Get("Accept-Encoding"))
			if calls.Add(1) == 1 {
				w.WriteHeader(http.StatusNotFound)
				reply = `{"error":{"code":"model_not_found"}}`
			}
			_, _ = w.Write(compress(&rig{TB: t}, encoding, []byte(reply)))
		})
		r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
		header, body := loop().Build(agenttest.ChatGPT)
		header.Set("Accept-Encoding", encoding)
		if got := r.post(header, []byte(strings.Replace(string(body), `"stream":`, `"service_tier":"priority","stream":`, 1))); got.body != events {
			t.Fatalf("%s: got %+v", encoding, got)
		}
		c := r.records()[1]
		if *c.Input != 7 || c.Login != "chatgpt" || c.ServiceTier != "priority" || c.InputTransformations["model_mismatch"] != 2 ||
			c.Limits.Primary.UsedPercent != 42 || r.gateway.Tasks.Peek("turn-1").Summary().Limits != c.Limits {
			t.Errorf("%s: got %+v", encoding, c)
		}
	}
}

func TestTheRetryOfAStopStaysOnItsModelWhenTheMemoryIsFull(t *testing.T) {
	r := newRig(t, nil)
	r.withBudget(8 << 20)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	stop, running := agenttest.Fail(403, "misalignment_policy_violation", "no"), agenttest.NewGate()
	r.openai.Script(agenttest.Main, stop, agenttest.Reply{Gate: running}, stop, stop)
	header, body := loop().Build(agenttest.APIKey)
	body = append(body, strings.Repeat(" ", 3<<20)...)
	r.post(header, body)
	done := make(chan result)
	go func() { done <- r.post(padded("another", 6<<20)) }()
	running.Wait(t)

	r.post(header, body)
	c := r.dial()
	c.sendFrame(body)
	c.receive()
	running.Release()
	agenttest.Await(t, "the other thread's call", done)
	r.expectSent(luna, luna, luna, luna)
}

func TestTheRetryOfAStopWaitsForNoMemoryOnceCodexHasHungUp(t *testing.T) {
	r := newRig(t, nil)
	r.withBudget(1 << 20)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	r.openai.Script(agenttest.Main, agenttest.Fail(403, "misalignment_policy_violation", "no"))
	r.post(padded("thread", 0))

	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	header, body := padded("thread", 2<<20)
	unread := bytes.NewReader(body)
	req := httptest.NewRequestWithContext(ctx, http.MethodPost, r.upstream, unread)
	req.Header = header
	_, err := r.gateway.Post(req, http.DefaultTransport) //nolint:bodyclose // there is no response
	if !errors.Is(err, context.Canceled) || unread.Len() < len(body) {
		t.Errorf("read %d bytes past the budget, %v", len(body)-unread.Len(), err)
	}
}
