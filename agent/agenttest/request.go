package agenttest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Request is one model call as [OpenAI] received it.
type Request struct {
	Kind Kind
	// Login is empty if the credentials were wrong.
	Login Login
	// Header is the request's, or for a WebSocket frame the handshake's.
	Header    http.Header
	WebSocket bool
	// Body is the JSON, decompressed.
	Body []byte
	// Model and Effort are what would run. The effort is that of the last
	// configuration_update item, if there is one.
	Model, Effort      string
	PreviousResponseID string
	// ResponseID is the id of the answer.
	ResponseID string
	// History is the whole input, with what PreviousResponseID stands for.
	History []gjson.Result

	abandoned chan struct{}
}

func newRequest(header http.Header, body []byte) *Request {
	r := &Request{Login: loginOf(header), Header: header, Body: body, abandoned: make(chan struct{})}
	r.Model = r.Get("model").Str
	r.PreviousResponseID = r.Get("previous_response_id").Str
	r.Kind = r.classify()
	r.setHistory(nil)
	return r
}

func (r *Request) kind() Kind { return r.Kind }

// Get returns the part of the body at a gjson path.
func (r *Request) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// Meta returns a field of Codex's turn metadata, such as "root_turn_id".
func (r *Request) Meta(field string) string {
	metadata := cmp.Or(r.Get("client_metadata.x-codex-turn-metadata").Str, r.Header.Get("X-Codex-Turn-Metadata"))
	return gjson.Get(metadata, field).String()
}

// Pair returns "model:effort".
func (r *Request) Pair() string { return r.Model + ":" + r.Effort }

// Abandoned is closed if the client hangs up or interrupts before the reply ends.
func (r *Request) Abandoned() <-chan struct{} { return r.abandoned }

// Pairs returns each request's [Request.Pair].
func Pairs(requests []*Request) []string {
	pairs := make([]string, len(requests))
	for i, r := range requests {
		pairs[i] = r.Pair()
	}
	return pairs
}

func (r *Request) classify() Kind {
	source, subagent := r.Meta("thread_source"), r.Header.Get("X-Openai-Subagent")
	switch {
	case r.Get("generate").Type == gjson.False:
		return Prewarm
	case r.Meta("request_kind") == "compaction":
		return Compaction
	case subagent == "guardian":
		return Guardian
	case subagent == "collab_spawn":
		return Subagent
	case strings.HasPrefix(source, "jevctl_verify"):
		return Judge
	case subagent == "" && (source == "" || source == "user") && r.Meta("request_kind") != "memory":
		return Main
	}
	return Other
}

func (r *Request) setHistory(earlier []gjson.Result) {
	r.History = slices.Concat(earlier, r.Get("input").Array())
	r.Effort = r.Get("reasoning.effort").Str
	for _, item := range r.History {
		if item.Get("type").Str == "configuration_update" {
			r.Effort = cmp.Or(item.Get("reasoning.effort").Str, r.Effort)
		}
	}
}

// cacheKey names the prompt cache that the call can hit. An effort that changes
// through an item keeps the cache; one that changes at the top level does not.
func (r *Request) cacheKey() string {
	return r.Get("prompt_cache_key").Str + " " + r.Model + " " + r.Get("reasoning.effort").Str
}

// Call describes a request in Codex's shape, for tests that run no Codex.
type Call struct {
	// Model and Effort default to gpt-6.1-terra and medium.
	Model, Effort string
	// Thread and Turn default to fixed ids.
	Thread, Turn string
	// Prompt is the user's text.
	Prompt string
	// Items follow the prompt. See [ToolStep].
	Items []json.RawMessage
}

// Build returns the headers, with the login's, and the plain body of the call.
func (c Call) Build(login Login) (http.Header, []byte) {
	model, effort := cmp.Or(c.Model, "gpt-6.1-terra"), cmp.Or(c.Effort, "medium")
	thread, turn := cmp.Or(c.Thread, "thread-1"), cmp.Or(c.Turn, "turn-1")
	metadata := string(marshal(object{
		"request_kind": "turn", "thread_source": "user", "session_id": thread, "thread_id": thread,
		"turn_id": turn, "root_turn_id": turn, "window_number": 0, "model": model, "reasoning_effort": effort,
	}))
	header := login.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Session-Id", thread)
	header.Set("Thread-Id", thread)
	header.Set("X-Codex-Turn-Metadata", metadata)
	header.Set(liteHeader, "true")
	if login == ChatGPT {
		header.Set(hintHeader, "model="+model)
	}
	input := []json.RawMessage{
		json.RawMessage(`{"type":"additional_tools","role":"developer","tools":[{"type":"custom","name":"exec"}]}`),
		marshal(object{
			"type": "message", "role": "user", "content": []object{{"type": "input_text", "text": c.Prompt}},
			"internal_chat_message_metadata_passthrough": object{"turn_id": turn, "content_item_kinds": []string{"user.text"}},
		}),
	}
	return header, marshal(object{
		"model": model, "stream": true, "store": false, "input": append(input, c.Items...),
		"reasoning": object{"effort": effort, "context": "all_turns"}, "prompt_cache_key": thread,
		"client_metadata": object{"x-codex-turn-metadata": metadata},
	})
}

// ToolStep returns the two items that a finished shell command leaves in the history.
func ToolStep(callID, command string, exitCode int) []json.RawMessage {
	call := Shell(command).Items[0]
	call["call_id"] = callID
	result := "Script completed\nWall time 0.0 seconds\nOutput:\n" + string(marshal(object{"exit_code": exitCode, "output": ""}))
	return []json.RawMessage{marshal(call), marshal(object{"type": "custom_tool_call_output", "call_id": callID, "output": result})}
}
