package jev_test

import (
	"errors"
	"strings"
	"testing"

	"jevctl/agent/jev"
	"jevctl/agent/store/config"
)

var twoQuestions = jev.Request{
	Service: config.Jev{Model: "jev-1.14.0"},
	State:   "a state",
	Questions: []jev.Question{
		{ID: "size", Instructions: "How big?", Options: []jev.Option{{"unknown", "u"}, {"small", "s"}, {"big", "b"}}},
		{ID: "harm", Instructions: "Harmful?", Yes: "y", No: "n"},
	},
}

const goodReply = `{"model":"jev-1.14.0","answers":{"harm":{"type":"noul","noul":0.02},"size":{"type":"choice","choice":"small",` +
	`"confidence":0.85,"probabilities":{"big":0.1,"small":0.9,"unknown":0}}},"usage":{"input_tokens":400,"output_tokens":30}}`

func TestEncodeKeepsTheOrderOfOptions(t *testing.T) {
	const want = `{"model":"jev-1.14.0","state":"a state","questions":{` +
		`"size":{"type":"choice","instructions":"How big?","criteria":{"unknown":"u","small":"s","big":"b"}},` +
		`"harm":{"type":"noul","instructions":"Harmful?","criteria":{"true":"y","false":"n"}}}}`
	if got, err := twoQuestions.Encode(); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		old, replacement string
		want             error
	}{
		{`"noul":0.02`, `"noul":0.02,"stats":{}`, nil},
		{`"small":0.9`, `"small":0.89`, nil},
		{`"small":0.9`, `"small":0.9000000000000001`, nil},
		{`"big":0.1,"small":0.9`, `"big":0.5,"small":0.49`, nil},
		{`400`, `null`, nil},
		{`"big":0.1,"small":0.9`, `"big":0.52,"small":0.48`, jev.Malformed},
		{`"small":0.9`, `"small":0.8`, jev.Malformed},
		{`,"unknown":0`, ``, jev.Malformed},
		{`"unknown":0`, `"unknown":null`, jev.Malformed},
		{`"unknown":0`, `"other":0`, jev.Malformed},
		{`"unknown":0`, `"unknown":0,"other":0`, jev.Malformed},
		{`"choice":"small"`, `"choice":"Small"`, jev.Malformed},
		{`"confidence":0.85,`, ``, jev.Malformed},
		{`,"noul":0.02`, ``, jev.Malformed},
		{`0.02`, `null`, jev.Malformed},
		{`0.02`, `-0.1`, jev.Malformed},
		{`0.02`, `NaN`, jev.Malformed},
		{`0.02`, `"0.02"`, jev.Malformed},
		{`"noul":0.02`, `"noul":0.99,"noul":0.02`, jev.Malformed},
		{`"type":"noul"`, `"type":"choice"`, jev.Malformed},
		{`"harm"`, `"other"`, jev.Malformed},
		{`400`, `-1`, jev.Malformed},
		{`"usage"`, `"cost"`, jev.Malformed},
		{`jev-1.14.0`, `an echo of the state`, jev.Malformed},
		{`"type":"noul"`, `"type":"refusal"`, jev.Refused},
		{`jev-1.14.0`, `jev-1.13.0`, jev.WrongModel},
	} {
		response, err := twoQuestions.Parse([]byte(strings.Replace(goodReply, c.old, c.replacement, 1)))
		if !errors.Is(err, c.want) || (err == nil) != (response.Nouls["harm"] == 0.02) {
			t.Errorf("%s as %s: got %+v, %v; want %v", c.old, c.replacement, response, err, c.want)
		}
	}
}

func TestAnAliasAcceptsAnyVersionAndAGatewayItsOwnEcho(t *testing.T) {
	for _, service := range []config.Jev{{Model: "jev-latest"}, {Model: "typesafe/jev", ExpectedModel: "jev-1.14.0"}} {
		request := twoQuestions
		request.Service = service
		if response, err := request.Parse([]byte(goodReply)); err != nil || response.Model != "jev-1.14.0" {
			t.Errorf("%+v: got %+v, %v", service, response, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(goodReply))
	f.Fuzz(func(t *testing.T, body []byte) {
		response, err := twoQuestions.Parse(body)
		size, harm := response.Choices["size"], response.Nouls["harm"]
		sound := len(size.Probabilities) == 3 && size.Probability() > 0.3 && len(response.Nouls) == 1 && harm >= 0 && harm <= 1
		if sound != (err == nil) {
			t.Fatalf("%s gave %+v, %v", body, response, err)
		}
	})
}
