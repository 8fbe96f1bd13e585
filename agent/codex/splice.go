package codex

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Spliced is a body in pieces, most of them slices of the original.
type Spliced [][]byte

type edit struct {
	span
	with Spliced
}

// Spliceable reports whether the call has the places that Splice writes to.
func (c *Call) Spliceable() bool { return c.effort.end > 0 && c.input.end > 0 }

// Splice returns the body that asks for another pair. Effort updates leave the
// input, since they would override the new effort and some models refuse them.
func (c *Call) Splice(to Pair) Spliced {
	edits := c.pairEdits(to)
	if slices.ContainsFunc(c.Input, isEffortUpdate) {
		edits = append(edits, edit{c.input, array(slices.DeleteFunc(slices.Clone(c.Input), isEffortUpdate))})
	}
	return apply(c.Body, edits)
}

// Restart returns what Codex itself sends on a WebSocket when the pair changes: the
// whole history, and no previous response.
func (c *Call) Restart(to Pair) Spliced {
	edits, whole := []edit{{span: c.previous}}, c.History
	if to != c.Asked {
		edits = append(edits, c.pairEdits(to)...)
		whole = slices.DeleteFunc(slices.Clone(whole), isEffortUpdate)
	}
	return apply(c.Body, append(edits, edit{c.input, array(whole)}))
}

func (c *Call) pairEdits(to Pair) []edit {
	return []edit{{c.model, Spliced{quote(to.Model)}}, {c.effort, Spliced{quote(to.Effort)}}}
}

func isEffortUpdate(item Item) bool { return item.kind == itemEffortUpdate }

func quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 becomes U+FFFD
	return quoted
}

func array(items History) Spliced {
	pieces, comma := append(make(Spliced, 0, 2*len(items)+2), []byte("[")), []byte(",")
	for i, item := range items {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, item.Raw)
	}
	return append(pieces, []byte("]"))
}

func apply(text []byte, edits []edit) Spliced {
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var pieces Spliced
	at := 0
	for _, e := range edits {
		pieces = append(append(pieces, text[at:e.start]), e.with...)
		at = e.end
	}
	return append(pieces, text[at:])
}

// routingHint repeats the model and service tier of a ChatGPT login's call.
const routingHint = "X-Codex-Routing-Hint"

// SpliceHeader points the routing hint of a ChatGPT login at the model that the body now names.
func SpliceHeader(header http.Header, model string) {
	fields := strings.Split(header.Get(routingHint), ";")
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.HasPrefix(f, "model=") }); i >= 0 {
		fields[i] = "model=" + model
		header.Set(routingHint, strings.Join(fields, ";"))
	}
}
