package agenttest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// refusal is the strict server's answer to a call that a real one could not serve.
type refusal struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// inspect returns why r cannot be served, or nil. The caller holds o.state.
func (o *OpenAI) inspect(r *Request) *refusal {
	if r.Login == "" {
		return &refusal{http.StatusUnauthorized, "invalid_api_key", "missing or wrong credentials"}
	}
	if !gjson.ValidBytes(r.Body) {
		return refuse("invalid_json", "the body is not JSON")
	}
	i := slices.IndexFunc(o.models, func(m model) bool { return m.Slug == r.Model })
	if i < 0 {
		return refuse("model_not_found", "the model %q does not exist", r.Model)
	}
	if refused := checkParameters(r, o.models[i]); refused != nil {
		return refused
	}
	if r.Kind == Prewarm {
		return nil
	}
	return o.checkHistory(r)
}

func checkParameters(r *Request, m model) *refusal {
	known := strings.Fields(`model input instructions tools tool_choice parallel_tool_calls reasoning store stream
		stream_options include prompt_cache_key service_tier text client_metadata`)
	if r.WebSocket {
		known = append(known, "type", "generate", "previous_response_id")
	}
	for _, key := range r.Get("@keys").Array() {
		i := slices.Index(known, key.Str)
		if i < 0 {
			return refuse("unsupported_parameter", "unknown or repeated parameter %q", key.Str)
		}
		known = slices.Delete(known, i, i+1)
	}
	serviceTier := r.Get("service_tier").Str
	hint, _, _ := strings.Cut(r.Header.Get(hintHeader), ";")
	switch {
	case !m.takesEffort(r.Effort) || !m.takesEffort(r.Get("reasoning.effort").Str):
		return refuse("unsupported_value", "%s does not take the effort %q", m.Slug, r.Effort)
	case !m.EffortUpdates && r.has("configuration_update"):
		return refuse("unsupported_value", "%s does not take configuration_update items", m.Slug)
	case !m.Lite && (r.Header.Get(liteHeader) != "" || r.has("additional_tools")):
		return refuse("unsupported_value", "%s does not take Responses Lite", m.Slug)
	case serviceTier != "" && serviceTier != "default" && !slices.Contains(m.Tiers, tier{serviceTier}):
		return refuse("unsupported_value", "%s has no service tier %q", m.Slug, serviceTier)
	case !r.WebSocket && hint != "" && hint != "model="+m.Slug:
		return refuse("routing_hint_mismatch", "the routing hint says %s, the body %s", hint, m.Slug)
	}
	return nil
}

func (r *Request) has(itemType string) bool {
	return slices.ContainsFunc(r.History, func(item gjson.Result) bool { return item.Get("type").Str == itemType })
}

func isToolCall(itemType string) bool {
	return itemType == "custom_tool_call" || itemType == "function_call"
}

// checkHistory requires that tool calls and outputs pair up, and that nothing
// which this thread sent before has gone, short of a compaction.
func (o *OpenAI) checkHistory(r *Request) *refusal {
	answered := map[string]bool{}
	var landmarks []string
	for _, item := range r.History {
		itemType, callID := item.Get("type").Str, item.Get("call_id").Str
		_, called := answered[callID]
		switch {
		case callID == "" && item.Get("name").Str == "goal_objective": // Codex's own, which answers no call
		case isToolCall(itemType) && called:
			return refuse("duplicate_item", "the tool call %s is in the history twice", callID)
		case isToolCall(itemType):
			answered[callID] = false
			landmarks = append(landmarks, callID)
		case isToolCall(strings.TrimSuffix(itemType, "_output")) && !called:
			return refuse("missing_history", "no tool call found for the output of %s", callID)
		case isToolCall(strings.TrimSuffix(itemType, "_output")):
			answered[callID] = true
		case itemType == "reasoning" || itemType == "compaction":
			landmarks = append(landmarks, item.Get("encrypted_content").Str)
		case itemType == "additional_tools":
			landmarks = append(landmarks, "the tool list")
		}
	}
	for callID, ok := range answered {
		if !ok {
			return refuse("missing_history", "no output found for the tool call %s", callID)
		}
	}
	if r.Meta("thread_id") == "" || r.Kind == Other {
		return nil
	}
	window := r.Meta("thread_id") + " " + r.Meta("window_number")
	for _, earlier := range o.landmarks[window] {
		if !slices.Contains(landmarks, earlier) {
			return refuse("missing_history", "the history has lost %q", earlier)
		}
	}
	o.landmarks[window] = landmarks
	return nil
}
