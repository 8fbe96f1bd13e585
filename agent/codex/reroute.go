package codex

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
)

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
	for _, at := range modelSpans(event) {
		if strings.EqualFold(stringAt(at.in(event)), r.Sent) {
			edits = append(edits, edit{at, Spliced{quote(r.Asked)}})
		}
	}
	if edits == nil {
		return event
	}
	return slices.Concat(apply(event, edits)...)
}

// modelSpans finds the values of the model headers that an event repeats. Each header holds one, or a list.
func modelSpans(event []byte) (spans []span) {
	for _, path := range [][]string{{"headers"}, {"response", "headers"}} {
		s := scanner{text: event}
		if !s.seek(path...) {
			continue
		}
		for name := range s.members {
			switch {
			case !slices.Contains(modelHeaders[:], http.CanonicalHeaderKey(string(name))):
			case s.peek() == '[':
				for range s.elements {
					spans = append(spans, s.spanOf())
				}
			default:
				spans = append(spans, s.spanOf())
			}
		}
	}
	return spans
}
