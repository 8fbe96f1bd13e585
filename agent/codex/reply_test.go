package codex_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"jevctl/agent/codex"
)

func observe(events ...string) *codex.Reply {
	reply := &codex.Reply{KeepOutput: true}
	for _, event := range events {
		reply.Observe([]byte(event))
	}
	return reply
}

func TestReplyKeepsMissingUsageUnknown(t *testing.T) {
	reply := observe(
		`{"item":{"type":"message","role":"assistant","content":[{"text":"a\n"},{"text":"b"}]},"type":"response.output_item.done"}`,
		`{"type":"response.completed","response":{"id":"r1","model":"m","usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":0},"output_tokens":null}}}`)
	u := reply.Usage
	if reply.End != codex.EndCompleted || reply.ID != "r1" || reply.Served.Model != "m" || reply.Text() != "a\nb" {
		t.Errorf("got %+v", reply)
	}
	if *u.Input != 9 || *u.Cached != 0 || u.CacheWrite != nil || u.Output != nil || u.Reasoning != nil {
		t.Errorf("got %+v", u)
	}
}

func TestRefusal(t *testing.T) {
	failed := func(code string) string {
		return `{"type":"response.failed","response":{"error":{"code":"` + code + `"}}}`
	}
	for _, c := range []struct {
		events []string
		want   codex.Refusal
	}{
		{[]string{`{"type":"response.created"}`, failed("context_length_exceeded")}, codex.Unsupported},
		{[]string{`{"type":"error","status":400,"error":{}}`}, codex.Unsupported},
		{[]string{`{"type":"response.output_text.delta"}`, failed("context_length_exceeded")}, codex.NotRefused},
		{[]string{failed("server_is_overloaded")}, codex.Busy},
		{[]string{`{"type":"error","code":"context_length_exceeded"}`}, codex.Unsupported},
		{[]string{failed("insufficient_quota")}, codex.Busy},
		{[]string{`{"type":"error","status":429}`}, codex.Busy},
		{[]string{failed("invalid_encrypted_content")}, codex.ForeignHistory},
		{[]string{`{"type":"error","status":502,"error":{"code":"bad_gateway"}}`}, codex.NotRefused},
		{[]string{failed("server_error")}, codex.NotRefused},
		{[]string{`{"type":"error","status":401}`}, codex.NotRefused},
		{[]string{codex.ResendEvent}, codex.NotRefused},
	} {
		if got := observe(c.events...).Refusal(); got != c.want {
			t.Errorf("%s: got %v", c.events, got)
		}
	}
}

func TestOnlyOurOwnRerouteIsHidden(t *testing.T) {
	ours := codex.Reroute{Asked: "terra", Sent: "luna"}
	for event, want := range map[string]string{
		`{"type":"response.metadata","headers":{"OpenAI-Model":"LUNA"}}`:                              `{"type":"response.metadata","headers":{"OpenAI-Model":"terra"}}`,
		`{"type":"response.created","response":{"model":"luna","headers":{"openai-model":["luna"]}}}`: `{"type":"response.created","response":{"model":"luna","headers":{"openai-model":["terra"]}}}`,
		`{"type":"response.metadata","headers":{"openai-model":"safe-model"}}`:                        "",
		`{"type":"response.output_item.done","item":{"headers":{"openai-model":"luna"}}}`:             "",
	} {
		if want == "" {
			want = event
		}
		if got := ours.HideInEvent([]byte(event)); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	for served, want := range map[string]string{"luna": "terra", "safe-model": "safe-model"} {
		header := http.Header{"Openai-Model": {served}}
		if ours.HideInHeader(header); header.Get("Openai-Model") != want {
			t.Errorf("%s became %s", served, header.Get("Openai-Model"))
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"type":"response.completed","response":{"id":"r","headers":{"openai-model":["luna"]},"usage":{"input_tokens":1}}}`))
	f.Add([]byte(`{"type":"response.output_item.done","item":{"role":"assistant","content":[{"text":"\u00e9"}]}}`))
	f.Fuzz(func(t *testing.T, event []byte) {
		observe(string(event)).Text()
		if hidden := (codex.Reroute{Asked: "terra", Sent: "luna"}).HideInEvent(event); json.Valid(event) && !json.Valid(hidden) {
			t.Fatalf("%s became %s", event, hidden)
		}
	})
}
