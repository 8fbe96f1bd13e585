package codex_test

import (
	"bytes"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"testing"

	"jevctl/agent/codex"
)

func TestAVoiceOfferBecomesTheAPIsForm(t *testing.T) {
	const query = "intent=quicksilver&architecture=avas&tenant=a"
	for version, want := range map[string]string{"quicksilver=v1": "/realtime/calls?" + query, "quicksilver=v2": "/live?tenant=a"} {
		call, ok := codex.APIVoiceCall(query, http.Header{"Openai-Alpha": {version}}, []byte(`{"sdp":"v=0\r\n100%s","session":{"a": 1}}`))
		_, params, _ := mime.ParseMediaType(call.ContentType)
		form, err := multipart.NewReader(bytes.NewReader(call.Body), params["boundary"]).ReadForm(1 << 10)
		if !ok || err != nil || call.Path+"?"+call.Query != want || form.Value["sdp"][0] != "v=0\r\n100%s" || form.Value["session"][0] != `{"a": 1}` {
			t.Errorf("%s: got %s?%s, %s, %v", version, call.Path, call.Query, call.Body, err)
		}
	}
	if _, ok := codex.APIVoiceCall("", http.Header{}, []byte("v=0\r\n")); ok {
		t.Error("a bare offer was converted")
	}
}

func FuzzResidency(f *testing.F) {
	f.Add([]byte(`{"accounts":[{"id":"a","workspace_backend_origin":"https://us.invalid/","account_routing_override":"us"}]}`))
	f.Add([]byte(`{"accounts":{"a":{"account":{"account_id":"a","workspace_backend_origin":"NO_CONSTRAINT","account_routing_override":"NO_CONSTRAINT"}}}}`))
	f.Fuzz(func(t *testing.T, answer []byte) {
		residency, err := codex.ReadResidency(answer, "a")
		target := url.URL{Scheme: "https", Host: "default.invalid"}
		if err == nil && (residency.Apply(&target, http.Header{}) != nil || target.Scheme != "https") {
			t.Fatalf("%s gave %+v", answer, residency)
		}
	})
}
