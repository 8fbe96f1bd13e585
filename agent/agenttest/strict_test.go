package agenttest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// post sends the call with each "old", "new" pair replaced in its body, and returns the last event.
func post(t *testing.T, o *OpenAI, call Call, replacements ...string) gjson.Result {
	t.Helper()
	header, body := call.Build(ChatGPT)
	request, err := http.NewRequest(http.MethodPost, o.URL+"/responses", strings.NewReader(strings.NewReplacer(replacements...).Replace(string(body))))
	check(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	stream, err := io.ReadAll(response.Body)
	check(t, err)
	return gjson.ParseBytes(stream[bytes.LastIndex(stream, []byte("\ndata:"))+len("\ndata:"):])
}

func wantRejection(t *testing.T, o *OpenAI, want string) {
	t.Helper()
	if got := o.TakeRejections(); len(got) != 1 || !strings.Contains(got[0], want) {
		t.Errorf("rejections %q, want one with %q", got, want)
	}
}

func TestTheUpstreamRejectsWhatARealOneCouldNotServe(t *testing.T) {
	step := ToolStep("call_1", "ls", 0)
	update := json.RawMessage(`{"type":"configuration_update","reasoning":{"effort":"high"}}`)
	for want, c := range map[string]struct {
		call         Call
		replacements []string
	}{
		"does not exist":          {call: Call{Model: "gpt-0"}},
		`the effort "ultra"`:      {call: Call{Effort: "ultra"}},
		"configuration_update":    {call: Call{Model: "gpt-6-luna", Items: []json.RawMessage{update}}},
		"Responses Lite":          {call: Call{Model: "gpt-5.5"}},
		"no tool call found":      {call: Call{Items: step[1:]}},
		"no output found":         {call: Call{Items: step[:1]}},
		"in the history twice":    {call: Call{Items: append(step, step...)}},
		"routing hint":            {replacements: []string{`"gpt-6.1-terra"`, `"gpt-6-luna"`}},
		"no service tier":         {replacements: []string{`"store":false`, `"service_tier":"flex"`}},
		`parameter "model"`:       {replacements: []string{`"store":false`, `"model":"gpt-6-luna"`}},
		`parameter "temperature"`: {replacements: []string{`"store":false`, `"temperature":1`}},
		`"previous_response_id"`:  {replacements: []string{`"store":false`, `"previous_response_id":"r"`}},
	} {
		o := NewOpenAI(t)
		post(t, o, c.call, c.replacements...)
		wantRejection(t, o, want)
	}
}

func TestAThreadMayNotLoseItsHistory(t *testing.T) {
	o := NewOpenAI(t)
	post(t, o, Call{Items: ToolStep("call_1", "ls", 0)})
	post(t, o, Call{Items: ToolStep("call_2", "ls", 0)})
	wantRejection(t, o, `lost "call_1"`)
}

func TestThePromptCacheIsKeyedOnModelAndEffort(t *testing.T) {
	o := NewOpenAI(t)
	for i, c := range []struct {
		call Call
		hit  bool
	}{{Call{}, false}, {Call{}, true}, {Call{Effort: "high"}, false}, {Call{Model: "gpt-6-luna"}, false}, {Call{}, true}} {
		if cached := post(t, o, c.call).Get("response.usage.input_tokens_details.cached_tokens").Int(); (cached > 0) != c.hit {
			t.Errorf("call %d had %d cached tokens", i, cached)
		}
	}
}

func TestAResponseContinuesOnlyOnItsOwnSocketAndPair(t *testing.T) {
	o, ctx := NewOpenAI(t), Context(t)
	conn, _, err := websocket.Dial(ctx, o.URL+"/responses", &websocket.DialOptions{HTTPHeader: APIKey.Header()}) //nolint:bodyclose // Dial closes it.
	check(t, err)
	defer conn.CloseNow() //nolint:errcheck // Nothing is left to send.
	create := func(call Call, previous string) string {
		_, body := call.Build(APIKey)
		check(t, conn.Write(ctx, websocket.MessageText, append([]byte(`{"type":"response.create","previous_response_id":"`+previous+`",`), body[1:]...)))
		for {
			_, data, err := conn.Read(ctx)
			check(t, err)
			if name := gjson.GetBytes(data, "type").Str; name == "error" || name == "response.completed" {
				return gjson.GetBytes(data, "response.id").Str
			}
		}
	}
	first := create(Call{}, "")
	create(Call{}, "resp_unknown")
	wantRejection(t, o, "previous_response_not_found")
	create(Call{Model: "gpt-6-luna"}, first)
	wantRejection(t, o, "previous_response_mismatch")
	if create(Call{}, first) == "" {
		t.Error("a plain continuation was refused")
	}
}
