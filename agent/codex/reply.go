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
	// Began means that output has reached Codex.
	Began bool
	// Output holds the finished items, if KeepOutput is set.
	Output     History
	KeepOutput bool
	End        End
	errorCode  string
}

// End is the event that closed a reply. It is empty while the reply runs.
type End string

// The ways in which upstream ends a reply.
const (
	EndCompleted  End = "completed"
	EndIncomplete End = "incomplete"
	EndFailed     End = "failed"
)

// Usage is a reply's tokens. A count that upstream left out is nil.
type Usage struct {
	Input      *int64
	Cached     *int64
	CacheWrite *int64
	Output     *int64
	Reasoning  *int64
}

// modelHeaders name the model that served a call. Codex believes them over the reply's body.
var modelHeaders = [...]string{"Openai-Model", "X-Openai-Model"}

// ObserveHeader takes in the start of an HTTP response.
func (r *Reply) ObserveHeader(status int, header http.Header) {
	r.Status, r.Served.Model = status, identifier(header.Get(modelHeaders[0]))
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
			r.Served.Model = identifier(string(unquote(event[at.start:at.end])))
		}
	case "response.completed":
		r.end(EndCompleted, event)
	case "response.incomplete":
		r.end(EndIncomplete, event)
	case "response.failed":
		r.end(EndFailed, event)
	case "error":
		// The code stands beside the type in a stream's event, and under "error" in a WebSocket's.
		r.End, r.errorCode = EndFailed, cmp.Or(errorCode(member(event, "error")), errorCode(event))
		if status := count(member(event, "status")); status != nil {
			r.Status = int(*status)
		}
	default:
		r.Began = r.Began || bytes.HasSuffix(kind, []byte(".delta")) || bytes.HasSuffix(kind, []byte(".added"))
	}
}

// EventType returns the type of an event or frame.
func EventType(event []byte) []byte {
	// Nearly every event starts this way, and there are thousands to a call.
	if rest, ok := bytes.CutPrefix(event, []byte(`{"type":"`)); ok {
		if n := bytes.IndexByte(rest, '"'); n >= 0 && bytes.IndexByte(rest[:n], '\\') < 0 {
			return rest[:n]
		}
	}
	return unquote(member(event, "type"))
}

func (r *Reply) end(how End, event []byte) {
	r.End = how
	s := scanner{text: member(event, "response")}
	for name := range s.members {
		switch string(name) {
		case "id":
			r.ID = identifier(s.string())
		case "model":
			if r.Served.Model == "" {
				r.Served.Model = identifier(s.string())
			}
		case "reasoning":
			r.Served.Effort = identifier(string(unquote(member(s.skip(), "effort"))))
		case "service_tier":
			r.ServiceTier = identifier(s.string())
		case "error":
			r.errorCode = errorCode(s.skip())
		case "usage":
			usage := s.skip()
			input := member(usage, "input_tokens_details")
			r.Usage = Usage{
				Input:      count(member(usage, "input_tokens")),
				Cached:     count(member(input, "cached_tokens")),
				CacheWrite: count(member(input, "cache_write_tokens")),
				Output:     count(member(usage, "output_tokens")),
				Reasoning:  count(member(member(usage, "output_tokens_details"), "reasoning_tokens")),
			}
		}
	}
}

func count(text []byte) *int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 0 {
		return nil
	}
	return &n
}

// Refusal is upstream's turning a call down before any output, for a cause that its model
// or effort could be to blame for. Codex ends the turn on most of them, without a retry.
type Refusal int

// The refusals, from the least lasting to the most.
const (
	NotRefused Refusal = iota
	// Busy may pass, as a rate limit or a model at capacity does.
	Busy
	// Unsupported means that the model cannot take this thread's calls, or this account's.
	Unsupported
	// ForeignHistory means that the model cannot read the reasoning that another has encrypted.
	ForeignHistory
)

// Refusal classifies the reply's end.
func (r *Reply) Refusal() Refusal {
	if r.End != EndFailed || r.Began || r.Status == http.StatusUnauthorized || r.Status == http.StatusRequestTimeout {
		return NotRefused
	}
	switch r.errorCode {
	case "invalid_encrypted_content":
		return ForeignHistory
	case "context_length_exceeded", "model_not_found", "unsupported_parameter", "unsupported_value", "usage_not_included":
		return Unsupported
	case "server_is_overloaded", "slow_down":
		return Busy
	case codePreviousNotFound, "websocket_connection_limit_reached", "server_error":
		return NotRefused
	}
	switch {
	case r.Status == http.StatusTooManyRequests, r.Status < 300 && r.errorCode != "":
		return Busy
	case r.Status >= 400 && r.Status < 500:
		return Unsupported
	}
	return NotRefused
}

// Rejected reports whether the reply is a refusal.
func (r *Reply) Rejected() bool { return r.Refusal() != NotRefused }

// ObserveError takes in the body of an HTTP error.
func (r *Reply) ObserveError(body []byte) { r.errorCode = errorCode(member(body, "error")) }

func errorCode(object []byte) string { return string(unquote(member(object, "code"))) }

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
