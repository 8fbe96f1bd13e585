package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"jevctl/agent/agenttest"
	"jevctl/agent/internal/gateway"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/store/config"
)

// withBudget puts a gateway with that much memory in front of the rig's upstream.
func (r *rig) withBudget(size int) {
	options := r.gateway.Options
	options.Memory = size
	r.gateway = gateway.New(r.Context(), options)
	p, err := proxy.New(proxy.Options{Token: "tok", APIKeyURL: r.upstream, ChatGPTURL: r.upstream, Interceptor: r.gateway, Log: options.Log})
	r.must(err)
	r.url = r.serve(p) + "/tok/backend-api/codex/responses"
}

// padded is a call of that size whose context is still small.
func padded(thread string, size int) (http.Header, []byte) {
	header, body := agenttest.Call{Thread: thread, Turn: thread, Prompt: "build it"}.Build(agenttest.APIKey)
	return header, append(body, bytes.Repeat([]byte(" "), size)...)
}

func (c *client) sendFrame(body []byte) string {
	frame := `{"type":"response.create",` + string(body[1:])
	c.must(c.conn.Write(c.Context(), websocket.MessageText, []byte(frame)))
	return frame
}

func TestPastTheBudgetACallGoesThroughUndecided(t *testing.T) {
	r := newRig(t, nil)
	r.withBudget(8 << 20)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	running := agenttest.NewGate()
	r.openai.Script(agenttest.Main, agenttest.Reply{Gate: running})
	done := make(chan result)
	go func() { done <- r.post(padded("first", 6<<20)) }()
	running.Wait(t)

	header, body := padded("second", 3<<20)
	r.post(header, body)
	c := r.dial()
	frame := c.sendFrame(body)
	c.receive()
	if got := r.openai.Requests(); !bytes.Equal(got[1].Body, body) || string(got[2].Body) != frame {
		t.Error("an undecided call changed")
	}
	r.post(padded("small", 0))
	running.Release()
	agenttest.Await(t, "the first call", done)
	r.post(padded("after", 6<<20))

	full, routed := terra+" bypass memory_full completed", luna+" jev  completed"
	r.expect(full, full, routed, routed, routed)
	if kind := r.records()[1].CallKind; kind != "main" {
		t.Errorf("an unread frame is recorded as %s", kind)
	}
}

func TestTenLongThreadsAtOnceAreAllDecided(t *testing.T) {
	for name, c := range map[string]struct {
		mode   func(*config.Settings)
		size   int
		midway bool
	}{
		"waiting for output": {func(*config.Settings) {}, 4 << 20, false},
		"streaming":          {func(*config.Settings) {}, 10 << 20, true},
		"in shadow":          {shadow, 2 << 20, false},
	} {
		t.Run(name, func(t *testing.T) {
			const scale = 8 // all is this much smaller than in life
			r := newRig(t, nil, c.mode)
			r.withBudget(proxy.DefaultBudget / scale)
			r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
			noise := make([]byte, c.size/scale*3/4)
			_, _ = rand.Read(noise)
			image := `"input":[{"role":"user","content":[{"type":"input_image","image_url":"` + base64.StdEncoding.EncodeToString(noise) + `"}]},`
			ctx, hangUp := context.WithCancel(agenttest.Context(t))
			for i := range 10 {
				r.openai.Script(agenttest.Main, agenttest.Reply{Gate: agenttest.NewGate(), Midway: c.midway})
				header, body := padded(fmt.Sprint("thread-", i), 0)
				header.Set("Content-Encoding", "zstd")
				resp, err := r.start(ctx, header, compress(r, "zstd", bytes.Replace(body, []byte(`"input":[`), []byte(image), 1)))
				r.must(err)
				defer resp.Body.Close()
				for stream := bufio.NewScanner(resp.Body); c.midway && stream.Scan(); {
					if strings.Contains(stream.Text(), "output_item") {
						break
					}
				}
			}
			hangUp()
			for i, call := range r.records() {
				if call.FallbackReason == "memory_full" {
					t.Errorf("call %d found the memory full", i)
				}
			}
		})
	}
}

func TestInShadowCallsThatWaitForUpstreamHoldNoMemory(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	}, shadow)
	r.withBudget(4 << 20) // shadow's part holds three of these calls
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	ctx, hangUp := context.WithCancel(agenttest.Context(t))
	for i := range 10 {
		thread := fmt.Sprint("thread-", i)
		header, body := padded(thread, 256<<10)
		resp, err := r.start(ctx, header, body)
		r.must(err)
		defer resp.Body.Close()
		agenttest.Eventually(t, "the call to be read", func() bool { return r.gateway.Tasks.UserMessages(thread) > 0 })
	}
	hangUp()
	r.expect(slices.Repeat([]string{terra + " bypass shadow cancelled"}, 10)...)
}

func TestCallsThatFailGiveTheirMemoryBack(t *testing.T) {
	r := newRig(t, nil)
	r.withBudget(4 << 20)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	interrupted := agenttest.NewGate()
	r.openai.Script(agenttest.Main, agenttest.Reply{Gate: interrupted}, agenttest.Reply{Fault: agenttest.Reset}, agenttest.Reply{Fault: agenttest.Cut},
		agenttest.Fail(http.StatusBadRequest, "cyber_policy", "no"), agenttest.Fail(http.StatusNotFound, "model_not_found", "no"))
	ctx, hangUp := context.WithCancel(t.Context())
	header, body := padded("interrupted", 1<<20)
	resp, err := r.start(ctx, header, body)
	r.must(err)
	defer resp.Body.Close()
	interrupted.Wait(t)
	hangUp()
	for _, thread := range []string{"reset", "cut", "stopped", "rejected"} {
		r.post(padded(thread, 1<<20))
	}
	agenttest.Eventually(t, "the whole budget to be free", func() bool {
		r.post(padded("large", 3<<20))
		records := r.records()
		return records[len(records)-1].FallbackReason != "memory_full"
	})
}

// longThread is a call with more history than a session keeps.
func longThread(r *rig) []byte {
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	r.openai.Lenient()
	r.openai.Always(agenttest.Main, agenttest.Reply{Usage: &agenttest.Usage{Input: 1000}})
	_, body := loop().Build(agenttest.APIKey)
	image := `{"type":"message","role":"user","content":[{"type":"input_image","image_url":"` + strings.Repeat("A", 5<<20) + `"}]},`
	return bytes.Replace(body, []byte(`"input":[`), []byte(`"input":[`+image), 1)
}

func TestALongThreadThatIsNotRoutedKeepsCodexsFrames(t *testing.T) {
	for reason, mode := range map[string]func(*config.Settings){"shadow": shadow, "control_group": func(s *config.Settings) { s.Router.ControlShare = 1 }} {
		r := newRig(t, nil, mode)
		c := r.dial()
		frames := []string{c.sendFrame(longThread(r))}
		c.receive()
		for i, frame := range append(frames, c.step(), c.step()) {
			if string(r.openai.Requests()[i].Body) != frame {
				t.Errorf("%s: frame %d changed", reason, i)
			}
		}
		want := terra + " bypass " + reason + " completed"
		r.expect(want, want, want)
	}
}

func TestInALongThreadCodexIsAskedToResendOnlyForASwitch(t *testing.T) {
	r := newRig(t, nil)
	body := longThread(r)
	c := r.dial()
	c.sendFrame(body)
	c.receive()
	c.step()
	r.change(off)
	c.send()
	if got := c.receive(); got.Get("error.code").Str != "previous_response_not_found" {
		t.Fatalf("got %s", got)
	}
	c = r.dial()
	c.sendFrame(body)
	c.receive()
	r.expectSent(luna, luna, terra)
	if n := len(r.records()); n != 3 {
		t.Errorf("three calls went upstream, and %d are recorded", n)
	}
}
