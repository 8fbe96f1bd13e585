package codex

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

// Reply is what upstream has said so far in answer to one call.
type Reply struct {
	// Status is the HTTP status, or that of a WebSocket's error event.
	Status int
	ID     string
	// Served is the pair that upstream says it ran. Either half may be unknown.
	Served      Pair
	ServiceTier string
	Usage       Usage
	Limits      Limits
	// InputTransformations counts, by reason, the items that upstream dropped from the input.
	InputTransformations map[string]int
	// Began means that output has reached Codex.
	Began bool
	// Output holds the finished items, if KeepOutput is set.
	Output     History
	KeepOutput bool
	End        End
	failure    failure
}

// End is the event that closed a reply. It is empty while the reply runs.
type End string

// The ways in which upstream ends a reply.
const (
	EndCompleted  End = "completed"
	EndIncomplete End = "incomplete"
	EndFailed     End = "failed"
)

// Usage is the tokens of one response. Input includes Cached and CacheWrite, and Output
// includes Reasoning. A count that upstream left out is nil. The JSON names are those of a record.
type Usage struct {
	Input      *int64 `json:"model_input_tokens,omitzero"`
	Cached     *int64 `json:"model_cached_tokens,omitzero"`
	CacheWrite *int64 `json:"model_cache_write_tokens,omitzero"`
	Output     *int64 `json:"model_output_tokens,omitzero"`
	Reasoning  *int64 `json:"model_reasoning_tokens,omitzero"`
}

// modelHeaders name the model that served a call. Codex believes them over the reply's body.
var modelHeaders = [...]string{"Openai-Model", "X-Openai-Model"}

// ObserveHeader takes in the start of an HTTP response.
func (r *Reply) ObserveHeader(status int, header http.Header) {
	r.Status, r.Served.Model = status, identifier(header.Get(modelHeaders[0]))
	r.Limits = cmp.Or(limitsInHeader(header), r.Limits)
	if status < 200 || status > 299 {
		r.End = EndFailed
	}
}

// Observe takes in one event's JSON, and keeps no reference to it.
func (r *Reply) Observe(event []byte) {
	switch kind := EventType(event); string(kind) {
	case "response.output_item.done":
		r.Began = true
		if r.KeepOutput && len(r.Output) < maxItems {
			r.Output = append(r.Output, ReadItem(bytes.Clone(member(event, "item"))))
		}
	case "response.created", "response.metadata":
		for _, at := range modelSpans(event) {
			r.Served.Model = identifierAt(at.in(event))
		}
	case "codex.rate_limits":
		r.Limits = cmp.Or(limitsInEvent(event), r.Limits)
	case "response.completed":
		r.end(EndCompleted, event)
	case "response.incomplete":
		r.end(EndIncomplete, event)
	case "response.failed":
		r.end(EndFailed, event)
	case "error":
		r.End, r.failure = EndFailed, readFailure(event)
		r.Limits = cmp.Or(limitsInHeader(headerIn(event)), r.Limits)
		if status := count(member(event, "status")); status != nil {
			r.Status = int(*status)
		}
	default:
		r.Began = r.Began || bytes.HasSuffix(kind, []byte(".delta")) || bytes.HasSuffix(kind, []byte(".added"))
	}
}

// EventType returns the type of an event or frame.
func EventType(event []byte) []byte { return unquote(member(event, "type")) }

func (r *Reply) end(how End, event []byte) {
	response := fields(member(event, "response"))
	r.End, r.ID, r.ServiceTier = how, identifierAt(response["id"]), identifierAt(response["service_tier"])
	r.Served = Pair{cmp.Or(r.Served.Model, identifierAt(response["model"])), identifierAt(response["reasoning"], "effort")}
	if how == EndFailed {
		r.failure = readFailure(response["error"])
	}
	r.failure.code = cmp.Or(stringAt(response["incomplete_details"], "reason"), r.failure.code)
	r.InputTransformations = countReasons(response["input_transformations"])
	usage := response["usage"]
	r.Usage = Usage{
		Input:      count(member(usage, "input_tokens")),
		Cached:     count(member(usage, "input_tokens_details", "cached_tokens")),
		CacheWrite: count(member(usage, "input_tokens_details", "cache_write_tokens")),
		Output:     count(member(usage, "output_tokens")),
		Reasoning:  count(member(usage, "output_tokens_details", "reasoning_tokens")),
	}
}

func count(text []byte) *int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 0 {
		return nil
	}
	return &n
}

// countReasons counts, by reason, the items that upstream left out of the input or changed.
func countReasons(transformations []byte) map[string]int {
	const maxReasons = 8
	var counts map[string]int
	for _, transformation := range elements(transformations) {
		reason := cmp.Or(identifierAt(transformation, "reason"), "?")
		if counts == nil {
			counts = map[string]int{}
		}
		if counts[reason] > 0 || len(counts) < maxReasons {
			counts[reason]++
		}
	}
	return counts
}

// Text is the last assistant message in Output.
func (r *Reply) Text() string {
	var text strings.Builder
	for _, item := range r.Output {
		if item.kind == itemAssistant {
			text.Reset()
			for _, part := range texts(member(item.Raw, "content")) {
				text.Write(unquote(part))
			}
		}
	}
	return text.String()
}
