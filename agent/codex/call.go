// Package codex is what jevctl knows of Codex's model calls: how to tell them
// apart, read them, change their model and follow their replies.
//
// It reads bodies in place and changes them by splicing, so every byte that it was
// not asked to change stays as Codex wrote it. What it cannot read without doubt it
// refuses, and the caller forwards that untouched.
package codex

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
)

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
	// History is the whole thread: Input, or what Continue made of it.
	History History

	// The places in Body that a splice replaces.
	model, effort, input span
	previous             span // the whole member, with one comma
}

// Announced is what a call's header says of it.
func Announced(header http.Header) *Call {
	meta := readMetadata(header.Get(metadataKey))
	_, tier, _ := strings.Cut(header.Get(routingHint), ";tier=")
	tier, _, _ = strings.Cut(tier, ";")
	return &Call{Header: header, Kind: kindOf(header, meta), Meta: meta, Asked: meta.Selected, ServiceTier: identifier(tier)}
}

// setHistory also brings Asked up to date: Codex leaves reasoning.effort at its
// first value, and appends each change to the history as an item.
func (c *Call) setHistory(history History) {
	c.History = history
	for _, item := range slices.Backward(history) {
		if item.kind == itemEffortUpdate {
			c.Asked.Effort = identifierAt(item.Raw, "reasoning", "effort")
			return
		}
	}
}

// Continue returns the call as it stands after an earlier call's history and output.
func (c *Call) Continue(history, output History) *Call {
	next := *c
	next.setHistory(slices.Concat(history, output, c.Input))
	return &next
}

// WithoutBody returns what is known of the call once the memory of its body has gone.
func (c *Call) WithoutBody() *Call {
	rest := *c
	rest.Body, rest.Input, rest.History = nil, nil, nil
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

// Needs is what a model must support to take this call.
func (c *Call) Needs() Needs {
	needs := c.History.Needs()
	needs.Lite = needs.Lite || c.Header.Get("X-Openai-Internal-Codex-Responses-Lite") == "true"
	needs.ServiceTier, needs.Verbosity = c.ServiceTier, c.Verbosity != ""
	return needs
}

// Fingerprint is equal for a call and Codex's retries of it, on either transport.
// No header is unique to a call, but the last item is.
func (c *Call) Fingerprint() uint64 {
	var last uint64
	if len(c.History) > 0 {
		last = hashOf(c.History[len(c.History)-1].Raw)
	}
	return last ^ maphash.Comparable(hashSeed(), [...]string{c.Meta.TurnID, c.Asked.Model, c.Asked.Effort})
}
