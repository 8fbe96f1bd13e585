package gateway_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"jevctl/agent/agenttest"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/store/config"
)

func compress(r *rig, encoding string, body []byte) []byte {
	var wire bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&wire)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&wire, zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	_, err := w.Write(body)
	r.must(err)
	r.must(w.Close())
	return wire.Bytes()
}

func eachMode(t *testing.T, test func(*testing.T, func(*config.Settings))) {
	for name, mode := range map[string]func(*config.Settings){"active": func(*config.Settings) {}, "shadow": shadow, "off": off} {
		t.Run(name, func(t *testing.T) { test(t, mode) })
	}
}

func TestARoutedCallDiffersOnlyInItsPairInEveryEncoding(t *testing.T) {
	for _, encoding := range []string{"", "zstd", "gzip"} {
		r := newRig(t, nil)
		r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
		r.openai.Always(agenttest.Main, agenttest.Reply{Header: http.Header{"X-Codex-Primary-Used-Percent": {"12"}}})
		header, body := loop(0).Build(agenttest.ChatGPT)
		wire := body
		if encoding != "" {
			header.Set("Content-Encoding", encoding)
			wire = compress(r, encoding, body)
		}
		response := r.post(header, wire)
		got := r.openai.Requests()[0]
		want := strings.NewReplacer(`"model":"gpt-6.1-terra"`, `"model":"gpt-6-luna"`, `"effort":"medium"`, `"effort":"max"`).Replace(string(body))
		if string(got.Body) != want || response.header.Get("X-Codex-Primary-Used-Percent") != "12" {
			t.Errorf("%q: upstream got %s, and Codex %v", encoding, got.Body, response.header)
		}
		header.Set("X-Codex-Routing-Hint", "model=gpt-6-luna")
		for name := range header {
			if got.Header.Get(name) != header.Get(name) {
				t.Errorf("%q: %s arrived as %q", encoding, name, got.Header.Get(name))
			}
		}
	}
}

func TestABodyThatCannotBeReadGoesUpAsItCame(t *testing.T) {
	received := make(chan []byte, 1)
	echo := func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		received <- body
		_, _ = io.WriteString(w, doneEvent)
	}
	header, body := loop().Build(agenttest.APIKey)
	huge := append(bytes.Repeat([]byte(" "), proxy.MaxBody), body...)
	bomb := compress(&rig{TB: t}, "zstd", huge)
	for _, mode := range []config.Mode{config.ModeActive, config.ModeShadow} {
		for _, c := range []struct {
			encoding string
			wire     []byte
			reason   string
		}{
			{"zstd", body, "unreadable"},
			{"gzip", body, "unreadable"},
			{"br", body, "unreadable"},
			{"", body[:len(body)/2], "unreadable"},
			{"", nil, "unreadable"},
			{"zstd", bomb, "too_large"},
			{"", huge, "too_large"},
		} {
			r := newRig(t, echo, func(s *config.Settings) { s.Router.Mode = mode })
			header.Set("Content-Encoding", c.encoding)
			if r.post(header, c.wire); !bytes.Equal(<-received, c.wire) {
				t.Errorf("%s, %s: the body changed", mode, c.reason)
			}
			r.expect(terra + " bypass " + c.reason + " completed")
		}
	}
}

func TestEventsArriveOneByOneAndCancellationReachesUpstream(t *testing.T) {
	eachMode(t, func(t *testing.T, mode func(*config.Settings)) {
		events := []string{": hello\r\n\r\n", "event: a\ndata: {\"type\":\"response.created\",  \"x\":\"<\\u00e9>\"}\n\n", "data: not json\n\n"}
		next, hungUp := make(chan string), make(chan struct{})
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			for {
				_ = http.NewResponseController(w).Flush()
				select {
				case event := <-next:
					_, _ = io.WriteString(w, event)
				case <-req.Context().Done():
					close(hungUp)
					return
				}
			}
		}, mode)
		r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
		ctx, cancel := context.WithCancel(agenttest.Context(t))
		header, body := loop().Build(agenttest.APIKey)
		resp, err := r.start(ctx, header, body)
		r.must(err)
		defer resp.Body.Close()
		stream := bufio.NewReader(resp.Body)
		for _, event := range events {
			next <- event
			got := make([]byte, len(event))
			if _, err := io.ReadFull(stream, got); err != nil || string(got) != event {
				t.Fatalf("got %q, %v; want %q", got, err, event)
			}
		}
		cancel()
		agenttest.Await(t, "upstream to see the hang-up", hungUp)
		if c := r.records()[0]; c.Status != "cancelled" || c.Input != nil {
			t.Errorf("got %+v", c)
		}
	})
}

func TestUpstreamsOwnFailuresReachCodexUnchanged(t *testing.T) {
	eachMode(t, func(t *testing.T, mode func(*config.Settings)) {
		r := newRig(t, nil, mode)
		quota := agenttest.Fail(http.StatusTooManyRequests, "usage_limit_reached", "wait")
		r.openai.Script(agenttest.Main, quota, agenttest.Reply{Fault: agenttest.Cut})
		if got := r.call(loop()); got.status != quota.Status || got.body != quota.Body {
			t.Errorf("got %+v", got)
		}
		if got := r.call(loop()); got.err == nil {
			t.Errorf("a cut stream ended cleanly: %+v", got)
		}
		r.openai.Always(agenttest.Main, agenttest.Reply{Fault: agenttest.Reset})
		if got := r.call(loop()); got.status != http.StatusBadGateway {
			t.Errorf("got %+v", got)
		}
		if c := r.records(); len(c) != 3 || c[0].HTTPStatus != quota.Status || c[1].Status != "cut" || c[2].Status != "unreachable" {
			t.Errorf("got %+v", c)
		}
	})
}

func TestARealRerouteStaysVisible(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	r.openai.Script(agenttest.Main, agenttest.Reply{Model: "gpt-5.5"})
	if got := r.call(loop()); got.header.Get("Openai-Model") != "gpt-5.5" {
		t.Errorf("Codex is told %q", got.header.Get("Openai-Model"))
	}
	r.expect("gpt-5.5:max jev  completed")
}

func TestARejectedRewriteIsResentAsCodexMadeIt(t *testing.T) {
	for code, c := range map[string]struct {
		status  int
		offered int // pairs on offer afterwards
	}{
		"unsupported_value":         {http.StatusBadRequest, 2},
		"model_not_found":           {http.StatusNotFound, 2},
		"invalid_encrypted_content": {http.StatusBadRequest, 0},
	} {
		r := newRig(t, nil)
		r.jev.Always(agenttest.Route, agenttest.Choose("luna", "terra"))
		r.openai.Script(agenttest.Main, agenttest.Fail(c.status, code, "no"))
		header, body := loop().Build(agenttest.ChatGPT)
		if got := r.post(header, body); got.status != http.StatusOK || !bytes.Equal(r.openai.Requests()[1].Body, body) {
			t.Errorf("%s: got %+v", code, got)
		}
		r.expect(luna+" jev  failed", terra+" fallback upstream_rejected completed")
		r.call(loop(0))
		r.expectSent(luna, terra, terra)
		if records := r.records(); len(records[2].EligiblePairs) != c.offered || records[1].Switched || len(records[1].JevUses()) > 0 {
			t.Errorf("%s: got %+v, then %+v", code, records[1], records[2])
		}
	}
}

func TestARejectionInsideTheStreamIsResentToo(t *testing.T) {
	const created = "data: {\"type\":\"response.created\"}\n\n"
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		last := doneEvent
		if body, _ := io.ReadAll(req.Body); bytes.Contains(body, []byte("luna")) {
			last = "event: response.failed\ndata: {\"type\":\"response.failed\",\"response\":{\"error\":{\"code\":\"context_length_exceeded\"}}}\n\n"
		}
		_, _ = io.WriteString(w, created+last)
	})
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	if got := r.call(loop()); got.body != created+created+doneEvent {
		t.Errorf("got %+v", got)
	}
	r.expect(luna+" jev  failed", terra+" fallback upstream_rejected completed")
}

func TestTheOriginalIsResentOnlyOnce(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	refusal := agenttest.Fail(http.StatusBadRequest, "context_length_exceeded", "no")
	r.openai.Always(agenttest.Main, refusal)
	if got := r.call(loop()); got.status != refusal.Status || got.body != refusal.Body {
		t.Errorf("got %+v", got)
	}
	r.expectSent(luna, terra)
}

func TestRetriesShareOneDecisionUntilItsModelKeepsFailing(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Script(agenttest.Route, choices("luna", "sol")...)
	busy := agenttest.Fail(http.StatusBadGateway, "", "busy")
	r.openai.Script(agenttest.Main, busy, busy, busy)
	for range 4 {
		r.call(loop())
	}
	failed := luna + " jev  failed"
	r.expect(failed, failed, failed, terra+" fallback upstream_failing completed")
	if n := len(r.jev.Requests()); n != 1 || r.records()[3].Switched {
		t.Errorf("Jev was asked %d times, and the last record is %+v", n, r.records()[3])
	}
}

func TestAnAnswerThatComesBeforeTheUploadEndsReachesCodex(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		<-t.Context().Done()
	}, shadow)
	header, body := loop().Build(agenttest.APIKey)
	resp, err := r.start(agenttest.Context(t), header, append(body, bytes.Repeat([]byte(" "), 24<<20)...))
	r.must(err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s", resp.Status)
	}
	r.expect(terra + " bypass unreadable failed")
}

func TestInShadowUpstreamGetsTheBodyAsItComes(t *testing.T) {
	begun := make(chan struct{})
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = req.Body.Read(make([]byte, 1))
		close(begun)
		_, _ = io.Copy(io.Discard, req.Body)
		_, _ = io.WriteString(w, doneEvent)
	}, shadow)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	header, body := padded("thread", 1<<20)
	slow, upload := io.Pipe()
	defer upload.Close()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url, slow)
	r.must(err)
	req.Header, req.ContentLength = header, int64(len(body))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if resp, err := http.DefaultTransport.RoundTrip(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	}()
	_, _ = upload.Write(body[:len(body)/2])
	agenttest.Await(t, "upstream to get the start of the body", begun)
	_, _ = upload.Write(body[len(body)/2:])
	r.must(upload.Close())
	agenttest.Await(t, "the reply", done)
	r.expect(terra + " bypass shadow completed")
}

func TestAnUploadThatBreaksOffIsRecordedAndNeverLooksWhole(t *testing.T) {
	eachMode(t, func(t *testing.T, mode func(*config.Settings)) {
		r := newRig(t, func(_ http.ResponseWriter, req *http.Request) {
			if n, err := io.Copy(io.Discard, req.Body); err == nil {
				t.Errorf("upstream took %d bytes for a whole call", n)
			}
		}, mode)
		header, body := padded("thread", 1<<20)
		broken := io.MultiReader(bytes.NewReader(body[:len(body)/2]), iotest.ErrReader(io.ErrClosedPipe))
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url, broken)
		r.must(err)
		req.Header = header
		if resp, err := http.DefaultTransport.RoundTrip(req); err == nil {
			t.Errorf("got %s", resp.Status)
			_ = resp.Body.Close()
		}
		agenttest.Eventually(t, "the call's record", func() bool { return len(r.records()) == 1 })
		if n := len(r.jev.Requests()); n > 0 {
			t.Errorf("Jev was asked %d times about half a call", n)
		}
	})
}

func TestAMandateThatUpstreamRejectsIsReportedAsUnmet(t *testing.T) {
	r := newRig(t, nil)
	r.openai.Script(agenttest.Main, agenttest.Fail(http.StatusNotFound, "model_not_found", "no"))
	r.call(agenttest.Call{Prompt: "Use Astra."})
	r.expectSent("gpt-6.3-astra:high", terra)
	if resent := r.records()[1]; resent.UnmetMandate != "astra" {
		t.Errorf("got %+v", resent)
	}
}
