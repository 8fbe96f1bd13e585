package codex_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"jevctl/agent/codex"
)

func TestAVoiceOfferBecomesTheAPIsForm(t *testing.T) {
	const query = "intent=quicksilver&architecture=avas&tenant=a"
	offer := func(version, body string) *http.Request {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/?"+query, strings.NewReader(body))
		r.Header.Set("Openai-Alpha", version)
		return r
	}
	for version, want := range map[string]string{"quicksilver=v1": "/realtime/calls?" + query, "quicksilver=v2": "/live?tenant=a"} {
		r := offer(version, `{"sdp":"v=0\r\n100%s","session":{"a": 1}}`)
		path, query := codex.ConvertVoiceCall(r)
		if path+"?"+query != want || r.FormValue("sdp") != "v=0\r\n100%s" || r.FormValue("session") != `{"a": 1}` {
			t.Errorf("%s: got %s?%s, %v", version, path, query, r.Form)
		}
	}
	r := offer("quicksilver=v2", "v=0\r\n")
	path, _ := codex.ConvertVoiceCall(r)
	if body, _ := io.ReadAll(r.Body); path != codex.VoiceCallPath || string(body) != "v=0\r\n" {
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
