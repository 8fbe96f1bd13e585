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
		if strings.EqualFold(string(unquote(event[at.start:at.end])), r.Sent) {
			edits = append(edits, edit{at, Spliced{quote(r.Asked)}})
		}
	}
	if edits == nil {
		return event
	}
	return slices.Concat(apply(event, edits)...)
}

// modelSpans finds the model headers that an event repeats, under headers or response.headers.
func modelSpans(event []byte) []span {
	var spans []span
	s := scanner{text: event}
	headers := func() {
		for name := range s.members {
			if !slices.ContainsFunc(modelHeaders[:], func(h string) bool { return strings.EqualFold(h, string(name)) }) {
				continue
			}
			if s.peek() != '[' {
				spans = append(spans, s.spanOf())
				continue
			}
			for range s.elements {
				spans = append(spans, s.spanOf())
			}
		}
	}
	for name := range s.members {
		switch string(name) {
		case "headers":
			headers()
		case "response":
			for name := range s.members {
				if string(name) == "headers" {
					headers()
				}
			}
		}
	}
	if s.bad {
		return nil
	}
	return spans
}
