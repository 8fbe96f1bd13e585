package codex

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	codePreviousNotFound = "previous_response_not_found"
	ownErrorType         = "jevctl_error"
)

// ResendEvent makes Codex send a WebSocket call again with its whole history. Codex does so silently.
const ResendEvent = `{"type":"error","status":400,"error":{"type":"invalid_request_error","code":"` + codePreviousNotFound +
	`","message":"jevctl needs the whole history again."}}`

// MessageStream is a whole reply that consists of one assistant message and used no tokens.
func MessageStream(text string) []byte {
	return fmt.Appendf(nil, `event: response.output_item.done
data: {"type":"response.output_item.done","item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":%s}]}}

event: response.completed
data: {"type":"response.completed","response":{"id":"resp_jevctl_%s"}}

`, quote(text), rand.Text())
}

// ErrorBody is an HTTP error in the shape whose message Codex shows to the user.
func ErrorBody(message string) []byte {
	return fmt.Appendf(nil, `{"error":{"type":%q,"message":%s}}`, ownErrorType, quote("jevctl: "+message))
}

// Reroute is a change of model that the proxy made. When upstream names another model
// than Codex asked for, Codex tells the user that their account was flagged for cyber
// activity. So a mention of Sent is turned back into Asked. Any other model is a real
// reroute by upstream, and stays for Codex to report.
type Reroute struct{ Asked, Sent string }

// HideInHeader edits a response's header.
func (r Reroute) HideInHeader(header http.Header) {
	for _, name := range modelHeaders {
		if strings.EqualFold(header.Get(name), r.Sent) {
			header.Set(name, r.Asked)
		}
	}
}

// HideInEvent returns the event to give to Codex.
func (r Reroute) HideInEvent(event []byte) []byte {
	if r.Asked == r.Sent || bytes.HasSuffix(EventType(event), []byte(".delta")) {
		return event
	}
	var edits []edit
	for _, name := range modelNames(event) {
		if strings.EqualFold(stringAt(name), r.Sent) {
			edits = append(edits, edit{name, Spliced{quote(r.Asked)}})
		}
	}
	if edits == nil {
		return event
	}
	return slices.Concat(apply(event, edits)...)
}

// modelNames finds the values of the model headers that an event repeats. Each header holds one, or a list.
func modelNames(event []byte) (names [][]byte) {
	for _, headers := range [][]byte{member(event, "headers"), member(event, "response", "headers")} {
		s := scanner{text: headers}
		for name := range s.members {
			if slices.Contains(modelHeaders[:], http.CanonicalHeaderKey(string(name))) {
				value := s.skip()
				names = append(append(names, value), elements(value)...)
			}
		}
	}
	return names
}
