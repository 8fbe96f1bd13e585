package codex

import (
	"errors"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
)

// ErrUnreadable means that a body is no JSON object, or is one that two readers could read differently.
var ErrUnreadable = errors.New("not a model call that can be read")

// Call is one request to /responses, over HTTP or as a WebSocket frame.
type Call struct {
	Header http.Header
	// Body is the JSON, decompressed. It is nil when only the header was read.
	Body []byte
	Kind Kind
	Meta Metadata
	// Asked is the pair that upstream would run.
	Asked       Pair
	ServiceTier string
	Verbosity   string
	// PreviousResponseID, on a WebSocket, means that Input holds only what is new since that response.
	PreviousResponseID string
	Input              History

	model, effort, input span
	previous             span // the whole member, with one comma
}

// Announced is what a call's header says of it.
func Announced(header http.Header) *Call {
	meta := readMetadata([]byte(header.Get(metadataKey)))
	_, tier, _ := strings.Cut(header.Get(routingHint), ";tier=")
	tier, _, _ = strings.Cut(tier, ";")
	return &Call{Header: header, Kind: kindOf(header, meta), Meta: meta, Asked: meta.Selected, ServiceTier: identifier(tier)}
}

// ReadCall reads a body in one pass. The call refers to body, which must not change.
func (r *Reader) ReadCall(header http.Header, body []byte) (*Call, error) {
	c := &Call{Header: header, Body: body}
	var metadata []byte
	var names []string
	s := scanner{text: body}
	lastEnd := 0
	for name, start := range s.members {
		const maxMembers = 256
		if slices.Contains(names, string(name)) || len(names) == maxMembers {
			return nil, ErrUnreadable
		}
		names = append(names, string(name))
		if c.previous.start > 0 && c.previous.end == 0 {
			c.previous.end = start
		}
		switch string(name) {
		case "model":
			c.model = s.spanOf()
		case "reasoning":
			c.effort = effortSpan(&s)
		case "input":
			c.input.start = s.at
			c.Input = r.readHistory(&s, identifier(header.Get("Thread-Id")))
			c.input.end = s.at
		case "service_tier":
			c.ServiceTier = identifier(s.string())
		case "text":
			c.Verbosity = stringAt(s.skip(), "verbosity")
		case "client_metadata":
			metadata = unquote(member(s.skip(), metadataKey))
		case "previous_response_id":
			c.PreviousResponseID = s.string()
			if c.previous = (span{start: start}); lastEnd > 0 {
				c.previous = span{lastEnd, s.at}
			}
		default:
			s.skip()
		}
		lastEnd = s.at
	}
	c.Asked = Pair{c.nameAt(c.model), c.nameAt(c.effort)}
	if s.peek(); s.bad || s.at < len(body) || c.Asked.Model == "" {
		return nil, ErrUnreadable
	}
	if metadata == nil {
		metadata = []byte(header.Get(metadataKey))
	}
	c.Meta = readMetadata(metadata)
	c.Kind = kindOf(header, c.Meta)
	c.takeEffort(c.Input)
	return c, nil
}

func effortSpan(s *scanner) (effort span) {
	for name := range s.members {
		if string(name) == "effort" {
			if effort.end > 0 {
				s.fail()
			}
			effort = s.spanOf()
		}
	}
	return effort
}

func (c *Call) nameAt(at span) string {
	return identifier(string(unquote(c.Body[at.start:at.end])))
}

// takeEffort brings Asked up to date with a history: Codex leaves reasoning.effort at its
// first value, and appends each change to the history as an item.
func (c *Call) takeEffort(history History) {
	for _, item := range slices.Backward(history) {
		if item.kind == itemEffortUpdate {
			c.Asked.Effort = identifier(stringAt(item.Raw, "reasoning", "effort"))
			return
		}
	}
}

// Continue returns the call as it stands after an earlier call's input and output, and its whole history.
func (c *Call) Continue(input, output History) (*Call, History) {
	next, whole := *c, append(make(History, 0, len(input)+len(output)+len(c.Input)), input...)
	whole = append(append(whole, output...), c.Input...)
	next.takeEffort(whole)
	return &next, whole
}

// WithoutBody returns what is known of the call once the memory of its body has gone.
func (c *Call) WithoutBody() *Call {
	rest := *c
	rest.Body, rest.Input = nil, nil
	return &rest
}

// Chosen is the pair as the user picked it. It differs from Asked for Codex's own
// modes, which go on the wire as ordinary efforts.
func (c *Call) Chosen() Pair {
	if effort := c.Meta.Selected.Effort; effort == "ultra" || effort == "persistent" {
		return Pair{c.Asked.Model, effort}
	}
	return c.Asked
}

// Needs is what a model must support to take this call with that history.
func (c *Call) Needs(history History) Needs {
	needs := history.Needs()
	needs.Lite = needs.Lite || c.Header.Get("X-Openai-Internal-Codex-Responses-Lite") == "true"
	needs.ServiceTier, needs.Verbosity = c.ServiceTier, c.Verbosity != ""
	return needs
}

// Fingerprint is equal for a call and Codex's retries of it, on either transport.
// No header is unique to a call, but the last item is.
func (c *Call) Fingerprint(history History) uint64 {
	var last uint64
	if len(history) > 0 {
		last = hashOf(history[len(history)-1].Raw)
	}
	return last ^ maphash.Comparable(hashSeed(), [...]string{c.Meta.TurnID, c.Asked.Model, c.Asked.Effort})
}
