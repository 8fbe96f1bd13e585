package jev

import (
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
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, item := range list {
		name, value := member(item)
		if err := enc.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, value); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}
