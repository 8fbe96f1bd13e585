package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
)

// client uses a WebSocket as Codex does: after the first call it sends only what is new.
type client struct {
	*rig
	conn *websocket.Conn
	last string // the previous response
	n    int
}

func (r *rig) dial() *client {
	header, _ := loop().Build(agenttest.APIKey)
	conn, _, err := websocket.Dial(agenttest.Context(r), r.url, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial closes it
	r.must(err)
	r.Cleanup(func() { _ = conn.CloseNow() })
	return &client{rig: r, conn: conn}
}

// send makes the next call, and returns its frame.
func (c *client) send() string {
	_, body := loop().Build(agenttest.APIKey)
	frame := `{"type":"response.create",` + string(body[1:])
	if c.n++; c.last != "" {
		news, _ := json.Marshal(agenttest.ToolStep(fmt.Sprint("call-", c.n), "make", []int{0, 1, 127}[(c.n+1)%3]))
		frame = strings.Replace(frame, gjson.Get(frame, "input").Raw, fmt.Sprintf(`%s,"previous_response_id":%q`, news, c.last), 1)
	}
	c.must(c.conn.Write(c.Context(), websocket.MessageText, []byte(frame)))
	return frame
}

// receive returns the event that ends the reply.
func (c *client) receive() gjson.Result {
	for {
		_, frame, err := c.conn.Read(agenttest.Context(c))
		c.must(err)
		event := gjson.ParseBytes(frame)
		if served := event.Get("headers.openai-model"); served.Exists() && served.Str != "gpt-6.1-terra" {
			c.Errorf("Codex is told that %s served it", served)
		}
		if kind := event.Get("type").Str; kind == "error" || kind == "response.completed" || kind == "response.incomplete" {
			c.last = event.Get("response.id").Str
			return event
		}
	}
}

func (c *client) step() string {
	frame := c.send()
	c.receive()
	return frame
}

func TestASwitchOnAWebSocketStartsANewChainWithTheWholeHistory(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Script(agenttest.Route, choices("luna", "luna", "sol", "terra")...)
	c := r.dial()
	frames := []string{c.step(), c.step(), c.step(), c.step()}
	r.expectSent(luna, luna, sol, terra)
	for i, got := range r.openai.Requests() {
		// Each step adds a reply of two items, a tool call and its output.
		if continued := got.PreviousResponseID != ""; continued != (i == 1) || len(got.History) != 2+4*i {
			t.Errorf("call %d: continued %v, with %d items", i, continued, len(got.History))
		}
	}
	if got := r.openai.Requests()[1].Get("input").Raw; got != gjson.Get(frames[1], "input").Raw {
		t.Errorf("the input of a continued call became %s", got)
	}
	if last := r.records()[3]; last.Transport != "websocket" || last.Input == nil || !last.Switched {
		t.Errorf("got %+v", last)
	}
}

func TestInShadowEveryFrameIsCodexsOwn(t *testing.T) {
	r := newRig(t, nil, shadow)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	c := r.dial()
	for i := range 3 {
		if frame := c.step(); string(r.openai.Requests()[i].Body) != frame {
			t.Errorf("frame %d became %s", i, r.openai.Requests()[i].Body)
		}
		r.records() // or an instant reply lets the next call be scored first
	}
	scored := terra + " bypass shadow completed"
	r.expect(scored, scored, scored)
}

func TestTheKillSwitchTakesAWebSocketBackToTheAskedModel(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	c := r.dial()
	c.step()
	r.change(off)
	c.step()
	frame := c.step()
	r.expectSent(luna, terra, terra)
	if got := r.openai.Requests(); len(got[1].History) != 6 || string(got[2].Body) != frame {
		t.Errorf("got %d items, then %s", len(got[1].History), got[2].Body)
	}
}

func TestARejectedFrameMakesCodexResendItsOwn(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna", "sol"))
	r.openai.Script(agenttest.Main, agenttest.Fail(http.StatusBadRequest, "unsupported_value", "no"))
	c := r.dial()
	c.send()
	if got := c.receive(); got.Get("error.code").Str != "previous_response_not_found" {
		t.Fatalf("got %s", got)
	}
	r.dial().step()
	r.expect(luna+" jev  failed", terra+" fallback upstream_rejected completed")
}

func TestAnUnknownChainIsNeverContinuedOnAnotherModel(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	c := r.dial()
	c.step()
	c.last = "some-other-response"
	c.send()
	if got := c.receive(); got.Get("error.code").Str != "previous_response_not_found" {
		t.Errorf("got %s", got)
	}
	r.expectSent(luna)
}

func TestInterruptsAndHangUpsReachUpstream(t *testing.T) {
	r := newRig(t, nil)
	r.jev.Always(agenttest.Route, agenttest.Choose("luna"))
	first, second := agenttest.NewGate(), agenttest.NewGate()
	r.openai.Script(agenttest.Main, agenttest.Reply{Gate: first}, agenttest.Reply{Gate: second})
	c := r.dial()
	c.send()
	first.Wait(t)
	r.must(c.conn.Write(t.Context(), websocket.MessageText, []byte(`{"type":"response.interrupt"}`)))
	c.receive()
	c.send()
	second.Wait(t)
	r.must(c.conn.CloseNow())
	agenttest.Await(t, "upstream to see the hang-up", r.openai.Requests()[1].Abandoned())
	r.expect(luna+" jev  incomplete", luna+" jev  cancelled")
}

func TestARefusedUpgradeMakesCodexFallBackAtOnce(t *testing.T) {
	for upstream, want := range map[int]int{404: 426, 405: 426, 500: 426, 401: 401} {
		r := newRig(t, nil)
		r.openai.RefuseUpgrades(upstream)
		_, resp, err := websocket.Dial(t.Context(), r.url, nil) //nolint:bodyclose // Dial closes it
		if err == nil || resp.StatusCode != want {
			t.Errorf("upstream's %d became %d", upstream, resp.StatusCode)
		}
	}
}
