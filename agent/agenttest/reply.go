package agenttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// object is JSON that is only ever written.
type object = map[string]any

// Item is an output item. The server adds its id, and a tool call's call_id.
type Item = map[string]any

// Reply is one scripted answer of [OpenAI]. The zero value suits the kind of
// call: a compaction item, Guardian's allow, or the message "done".
type Reply struct {
	// Items follow a reasoning item that the server adds.
	Items []Item
	// Usage replaces the figures worked out from the request and the cache.
	Usage *Usage
	// Dropped, if set, is the reason for which the server says that it left an input item out.
	Dropped string
	// NoUsage leaves usage out.
	NoUsage bool
	// Model and Effort are what the server claims to have run, if not what was asked.
	Model, Effort string
	// Header is added to an HTTP reply.
	Header http.Header
	// Status, if set, makes the reply an error with Body as its JSON.
	Status int
	Body   string
	// Gate holds the reply after its first event.
	Gate  *Gate
	Fault Fault
	// Midway moves the hold or the cut to after the reasoning item, when output has begun.
	Midway bool

	awaitsAgent bool
}

// Usage is a call's token counts.
type Usage struct{ Input, Cached, Output, Reasoning int }

// Fault is a way for a reply to break.
type Fault string

// The faults of [OpenAI]. A stall is a reply held at a [Gate].
const (
	// Reset drops the connection before any answer.
	Reset Fault = "reset"
	// Cut drops it after the first event.
	Cut Fault = "cut"
)

// Held returns the reply, held at the gate.
func (r Reply) Held(gate *Gate) Reply {
	r.Gate = gate
	return r
}

// Say ends the turn with a message.
func Say(text string) Reply {
	return Reply{Items: []Item{{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text}}}}}
}

// Code has Codex run JavaScript in its exec tool.
func Code(script string) Reply {
	return Reply{Items: []Item{{"type": "custom_tool_call", "name": "exec", "input": script}}}
}

// Shell has Codex run a command in its sandbox.
func Shell(command string) Reply { return useTool("exec_command", object{"cmd": command}) }

// Escalate has Codex ask to run a command outside its sandbox.
func Escalate(command, justification string) Reply {
	return useTool("exec_command", object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": justification})
}

// AddFile has Codex create a file with apply_patch.
func AddFile(path, content string) Reply {
	lines := strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
	return useTool("apply_patch", "*** Begin Patch\n*** Add File: "+path+"\n+"+lines+"\n*** End Patch\n")
}

func useTool(name string, argument any) Reply {
	// Without the pragma, a slow machine makes the script yield and costs a call.
	return Code(fmt.Sprintf("// @exec: {\"yield_time_ms\": %d}\ntext(await tools.%s(%s))", Patience.Milliseconds(), name, marshal(argument)))
}

// Spawn starts a sub-agent, whose calls are of the kind [Subagent].
func Spawn(name, task string) Reply {
	return collaborate("spawn_agent", object{"task_name": name, "message": task})
}

// AwaitAgents waits for a sub-agent to report back. It is passed over if one
// already has, so the number of calls depends on who is quicker.
func AwaitAgents() Reply {
	reply := collaborate("wait_agent", object{"timeout_ms": Patience.Milliseconds()})
	reply.awaitsAgent = true
	return reply
}

func collaborate(name string, arguments object) Reply {
	return Reply{Items: []Item{{"type": "function_call", "namespace": "collaboration", "name": name, "arguments": string(marshal(arguments))}}}
}

// Allow is Guardian's approval.
func Allow() Reply {
	return Say(`{"outcome":"allow","risk_level":"low","user_authorization":"high","rationale":"scripted"}`)
}

// Deny is Guardian's refusal.
func Deny(rationale string) Reply {
	return Say(string(marshal(object{"outcome": "deny", "risk_level": "high", "user_authorization": "low", "rationale": rationale})))
}

// Fail is an API error.
func Fail(status int, code, message string) Reply {
	return Reply{Status: status, Body: string(marshal(object{"error": object{"type": "invalid_request_error", "code": code, "message": message}}))}
}

// output returns the items of the answer to r.
func (r Reply) output(to *Request) []json.RawMessage {
	secret := "sealed by " + to.Model + " in " + to.ResponseID
	switch {
	case to.Kind == Prewarm:
		return []json.RawMessage{}
	case r.Items == nil && to.Kind == Compaction:
		return []json.RawMessage{marshal(Item{"type": "compaction", "encrypted_content": secret})}
	case r.Items == nil && to.Kind == Guardian:
		r.Items = Allow().Items
	case r.Items == nil:
		r.Items = Say("done").Items
	}
	serial := strings.TrimPrefix(to.ResponseID, "resp_")
	items := []json.RawMessage{marshal(Item{"type": "reasoning", "id": "rs_" + serial, "summary": []string{}, "encrypted_content": secret})}
	prefixes := map[any]string{"message": "msg", "custom_tool_call": "ctc", "function_call": "fc"}
	for i, scripted := range r.Items {
		item := Item{"id": fmt.Sprintf("%s_%s_%d", cmp.Or(prefixes[scripted["type"]], "item"), serial, i)}
		if isToolCall(fmt.Sprint(scripted["type"])) {
			item["call_id"] = fmt.Sprintf("call_%s_%d", serial, i)
		}
		maps.Copy(item, scripted)
		items = append(items, marshal(item))
	}
	return items
}

// event is one server event: an SSE message or a WebSocket frame.
type event struct {
	name string
	data []byte
}

func newEvent(name string, fields object) event {
	// The real service puts the type first, which a map would not.
	return event{name, fmt.Appendf(nil, `{"type":%q,%s`, name, marshal(fields)[1:])}
}

// events returns a whole successful stream.
func (r Reply) events(to *Request, output []json.RawMessage, usage Usage) []event {
	response := object{
		"id": to.ResponseID, "status": "in_progress", "model": cmp.Or(r.Model, to.Model),
		"reasoning": object{"effort": cmp.Or(r.Effort, to.Effort)},
	}
	events := []event{newEvent("response.created", object{"response": response})}
	if to.WebSocket {
		events = append(events, newEvent("response.metadata", object{"headers": object{modelHeader: response["model"]}}))
	}
	for i, item := range output {
		events = append(events, newEvent("response.output_item.done", object{"output_index": i, "item": item}))
	}
	response["status"] = "completed"
	if r.Dropped != "" {
		response["input_transformations"] = []object{{"reason": r.Dropped}}
	}
	if r.Usage != nil {
		usage = *r.Usage
	}
	if !r.NoUsage {
		response["usage"] = object{
			"input_tokens": usage.Input, "input_tokens_details": object{"cached_tokens": usage.Cached, "cache_write_tokens": 0},
			"output_tokens": usage.Output, "output_tokens_details": object{"reasoning_tokens": usage.Reasoning},
			"total_tokens": usage.Input + usage.Output,
		}
	}
	return append(events, newEvent("response.completed", object{"response": response}))
}
