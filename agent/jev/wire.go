package jev

import (
	"cmp"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode returns the request's body. Equal requests give equal bytes.
func (r Request) Encode() ([]byte, error) {
	return json.Marshal(struct {
		Model     string    `json:"model"`
		State     any       `json:"state"`
		Questions questions `json:"questions"`
	}{r.Service.Model, r.State, r.Questions}, json.Deterministic(true))
}

// EncodeQuestions returns the questions as they go on the wire.
func EncodeQuestions(list []Question) ([]byte, error) { return json.Marshal(questions(list)) }

type questions []Question

func (list questions) MarshalJSONTo(enc *jsontext.Encoder) error {
	type wire struct {
		Type         string   `json:"type"`
		Instructions string   `json:"instructions"`
		Criteria     criteria `json:"criteria,omitzero"`
	}
	return writeObject(enc, list, func(q Question) (string, any) {
		if len(q.Options) > 0 {
			return q.ID, wire{"choice", q.Instructions, q.Options}
		}
		noul := wire{Type: "noul", Instructions: q.Instructions}
		if q.Yes != "" {
			noul.Criteria = criteria{{"true", q.Yes}, {"false", q.No}}
		}
		return q.ID, noul
	})
}

type criteria []Option

func (list criteria) MarshalJSONTo(enc *jsontext.Encoder) error {
	return writeObject(enc, list, func(o Option) (string, any) { return o.Label, o.Description })
}

// writeObject writes a list as an object in the list's order, which a map would lose.
func writeObject[T any](enc *jsontext.Encoder, list []T, member func(T) (string, any)) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for _, item := range list {
		name, value := member(item)
		err = cmp.Or(err, enc.WriteToken(jsontext.String(name)), json.MarshalEncode(enc, value))
	}
	return cmp.Or(err, enc.WriteToken(jsontext.EndObject))
}

// Pointers keep a missing or null figure from reading as zero, which would mean "no hazard".
type wireReply struct {
	Model   string                `json:"model"`
	Answers map[string]wireAnswer `json:"answers"`
	Usage   *struct {
		Input  *int64 `json:"input_tokens"`
		Output *int64 `json:"output_tokens"`
	} `json:"usage"`
}

type wireAnswer struct {
	Type          string              `json:"type"`
	Choice        string              `json:"choice"`
	Confidence    *float64            `json:"confidence"`
	Probabilities map[string]*float64 `json:"probabilities"`
	Noul          *float64            `json:"noul"`
}

// Parse validates the body of a reply to r. Unknown fields are fine; duplicate keys are not.
func (r Request) Parse(body []byte) (Response, error) {
	var w wireReply
	if json.Unmarshal(body, &w) != nil || w.Usage == nil || !plausibleModel(w.Model) ||
		negative(w.Usage.Input) || negative(w.Usage.Output) {
		return Response{}, Malformed
	}
	known := Response{Model: w.Model}
	known.Use.JevInputTokens, known.Use.JevOutputTokens = w.Usage.Input, w.Usage.Output
	if r.Service.Pinned() && w.Model != r.Service.Expected() {
		return known, WrongModel
	}
	full := known
	full.Choices, full.Nouls = map[string]Choice{}, map[string]float64{}
	for _, q := range r.Questions {
		switch a := w.Answers[q.ID]; {
		case a.Type == "refusal":
			return known, Refused
		case len(q.Options) == 0 && a.Type == "noul" && inRange(a.Noul):
			full.Nouls[q.ID] = *a.Noul
		case len(q.Options) > 0 && a.Type == "choice":
			choice, ok := a.choice(q.Options)
			if !ok {
				return known, Malformed
			}
			full.Choices[q.ID] = choice
		default:
			return known, Malformed
		}
	}
	return full, nil
}

// choice allows for the service's rounding to two decimals, and renormalises nothing.
func (a wireAnswer) choice(options []Option) (Choice, bool) {
	const step = 0.01
	if !inRange(a.Confidence) || len(a.Probabilities) != len(options) {
		return Choice{}, false
	}
	c := Choice{Label: a.Choice, Confidence: *a.Confidence, Probabilities: make(map[string]float64, len(options))}
	var sum, top float64
	for _, o := range options {
		p := a.Probabilities[o.Label]
		if !inRange(p) {
			return Choice{}, false
		}
		c.Probabilities[o.Label] = *p
		sum, top = sum+*p, max(top, *p)
	}
	chosen, offered := c.Probabilities[c.Label]
	slack := max(2*step, step/2*float64(len(options)))
	return c, offered && math.Abs(sum-1) <= slack+Epsilon && top-chosen <= step+Epsilon
}

func inRange(p *float64) bool { return p != nil && *p >= 0 && *p <= 1 }

func negative(n *int64) bool { return n != nil && *n < 0 }

// plausibleModel keeps free text from the service out of the records, which hold this field.
func plausibleModel(id string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyz0123456789.-_/:@"
	return id != "" && len(id) <= 80 && strings.Trim(strings.ToLower(id), alphabet) == ""
}
