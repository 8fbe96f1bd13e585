package codex_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"jevctl/agent/codex"
)

func observe(events ...string) *codex.Reply {
	reply := &codex.Reply{KeepOutput: true}
	for _, event := range events {
		reply.Observe([]byte(event))
	}
	return reply
}

func TestReplyKeepsMissingUsageUnknown(t *testing.T) {
	reply := observe(
		`{"item":{"type":"message","role":"assistant","content":[{"text":"a\n"},{"text":"b"}]},"type":"response.output_item.done"}`,
		`{"type":"response.completed","response":{"id":"r1","model":"m","usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":0},"output_tokens":null}}}`)
	u := reply.Usage
	if reply.End != codex.EndCompleted || reply.ID != "r1" || reply.Served.Model != "m" || reply.Text() != "a\nb" {
		t.Errorf("got %+v", reply)
	}
	if *u.Input != 9 || *u.Cached != 0 || u.CacheWrite != nil || u.Output != nil || u.Reasoning != nil {
		t.Errorf("got %+v", u)
	}
}

func TestOnlyWhatAModelExplainsIsARefusal(t *testing.T) {
	coded := func(code string) string { return `{"type":"invalid_request_error","code":"` + code + `"}` }
	for _, c := range []struct {
		status  int
		failure string
		want    codex.Refusal
		outage  bool
	}{
		{400, coded("context_length_exceeded"), codex.Unsupported, false},
		{404, coded("model_not_found"), codex.Unsupported, false},
		{400, `{"code":"invalid_value","param":"reasoning.effort"}`, codex.Unsupported, false},
		{429, `{"type":"usage_not_included"}`, codex.Unsupported, false},
		{429, `{"type":"tokens","code":"rate_limit_exceeded"}`, codex.Busy, false},
		{503, coded("server_is_overloaded"), codex.Busy, false},
		{400, coded("invalid_encrypted_content"), codex.ForeignHistory, false},
		{403, coded("misalignment_policy_violation"), codex.NotRefused, false},
		{400, coded("cyber_policy"), codex.NotRefused, false},
		{500, coded("bio_policy"), codex.NotRefused, false},
		{400, coded("invalid_prompt"), codex.NotRefused, false},
		{429, coded("insufficient_quota"), codex.NotRefused, false},
		{429, coded("never_seen"), codex.NotRefused, false},
		{400, `{"code":"invalid_value","param":"input[3].image_url"}`, codex.NotRefused, false},
		{400, `{"code":"cyber_policy","message":"The 'x' model is not supported for this."}`, codex.NotRefused, false},
		{400, `{"message":"This request was flagged."}`, codex.NotRefused, false},
		{403, `{}`, codex.NotRefused, false},
		{503, coded("never_seen"), codex.NotRefused, false},
		{429, `{"type":"cyber_policy","code":"rate_limit_exceeded"}`, codex.NotRefused, false},
		{429, `{"message":"Your account was flagged."}`, codex.NotRefused, false},
		{401, coded("safety_check_failed"), codex.NotRefused, false},
		{500, coded("server_error"), codex.NotRefused, true},
		{401, coded("token_expired"), codex.NotRefused, true},
		{400, coded("websocket_connection_limit_reached"), codex.NotRefused, true},
	} {
		overHTTP := new(codex.Reply)
		overHTTP.ObserveHeader(c.status, http.Header{})
		overHTTP.ObserveError([]byte(`{"error":` + c.failure + `}`))
		failed := `{"type":"response.failed","response":{"error":` + c.failure + `}}`
		for how, reply := range map[string]*codex.Reply{
			"status": overHTTP, "event": observe(`{"type":"response.created"}`, failed),
			"frame": observe(fmt.Sprintf(`{"type":"error","status":%d,"error":%s}`, c.status, c.failure)),
		} {
			if reply.Refusal() != c.want || reply.Stopped() != (c.want == codex.NotRefused && !c.outage) {
				t.Errorf("%s as a %s: refusal %v, stopped %v", c.failure, how, reply.Refusal(), reply.Stopped())
			}
		}
		if observe(`{"type":"response.output_text.delta"}`, failed).Rejected() {
			t.Errorf("%s is a refusal although output had begun", c.failure)
		}
	}
}

func TestARefusalWithoutACodeIsKnownByItsStatusOrItsWords(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   codex.Refusal
	}{
		{400, `{"detail":"The 'gpt-6-luna' model is not supported when using Codex with a ChatGPT account."}`, codex.Unsupported},
		{400, `{"detail":"Unsupported parameter: verbosity"}`, codex.Unsupported},
		{429, ``, codex.Busy},
		{429, `{"detail":"Rate limit exceeded"}`, codex.Busy},
		{429, `<h1>Too Many Requests</h1>`, codex.Busy},
		{429, `{"detail":{"code":"cyber_policy"}}`, codex.NotRefused},
		{429, `{"error":"blocked for abuse"}`, codex.NotRefused},
		{404, `{"detail":{"code":"model_not_found"}}`, codex.Unsupported},
		{400, `{"detail":"Bad Request"}`, codex.NotRefused},
		{403, `<html>`, codex.NotRefused},
		{502, `<html>`, codex.NotRefused},
	} {
		var reply codex.Reply
		reply.ObserveHeader(c.status, http.Header{})
		if reply.ObserveError([]byte(c.body)); reply.Refusal() != c.want {
			t.Errorf("%d %s: got %v", c.status, c.body, reply.Refusal())
		}
	}
}

func TestAUsageLimitIsTheModelsUnlessThePlansOwnIsSpent(t *testing.T) {
	for meter, want := range map[string]codex.Refusal{"": codex.NotRefused, "codex": codex.NotRefused, "premium": codex.NotRefused, "codex_luna": codex.Busy} {
		var reply codex.Reply
		reply.ObserveHeader(429, http.Header{"X-Codex-Active-Limit": {meter}, "X-Codex-Secondary-Used-Percent": {"100.0"}})
		reply.ObserveError([]byte(`{"error":{"type":"usage_limit_reached"}}`))
		if reply.Refusal() != want || reply.Limits.IsZero() != (want == codex.Busy) {
			t.Errorf("the meter %q gave %v, and the plan's limits %+v", meter, reply.Refusal(), reply.Limits)
		}
	}
}

func TestOfIncompleteRepliesOnlyAFilteredOneIsAStop(t *testing.T) {
	for reason, want := range map[string]bool{"content_filter": true, "interrupted": false} {
		if got := observe(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"},"error":null}}`).Stopped(); got != want {
			t.Errorf("%s: stopped is %v", reason, got)
		}
	}
}

func TestLimitsComeFromHeadersAndEvents(t *testing.T) {
	want := codex.Limits{
		Primary:   codex.Window{UsedPercent: 0, Minutes: 300, ResetsAt: time.Unix(1800000000, 0).UTC()},
		Secondary: codex.Window{UsedPercent: 91.5},
	}
	const headers = `{"x-codex-primary-used-percent":"0","x-codex-primary-window-minutes":300,"x-codex-primary-reset-at":"1800000000","x-codex-secondary-used-percent":"91.5"}`
	const event = `{"type":"codex.rate_limits","rate_limits":{"primary":{"used_percent":0,"window_minutes":300,"reset_at":1800000000},"secondary":{"used_percent":91.5,"reset_at":1e99}}}`
	overHTTP := new(codex.Reply)
	overHTTP.ObserveHeader(200, http.Header{
		"X-Codex-Primary-Used-Percent": {"0"}, "X-Codex-Primary-Window-Minutes": {"300"}, "X-Codex-Primary-Reset-At": {"1800000000"},
		"X-Codex-Secondary-Used-Percent": {"91.5"},
	})
	for i, reply := range []*codex.Reply{
		overHTTP, observe(event), observe(`{"type":"error","status":429,"headers":` + headers + `}`),
		observe(event, `{"type":"codex.rate_limits","metered_limit_name":"other","rate_limits":{"primary":{"used_percent":5}}}`),
		observe(event, `{"type":"codex.rate_limits","rate_limits":{"primary":{"used_percent":NaN},"secondary":null}}`),
	} {
		if reply.Limits != want {
			t.Errorf("reply %d: got %+v", i, reply.Limits)
		}
	}
}

func TestEveryChatGPTTokenIsKnownWithoutAnAccountHeader(t *testing.T) {
	jwt := func(claims string) string {
		return "Bearer e30." + base64.URLEncoding.EncodeToString([]byte(claims)) + ".x"
	}
	for token, want := range map[string]codex.Login{
		jwt(`{"https://api.openai.com/auth":{}}`):     codex.LoginChatGPT,
		jwt(`{"https:\/\/api.openai.com\/auth":{ }}`): codex.LoginChatGPT,
		"Bearer at-made-up":                           codex.LoginChatGPT,
		"AgentAssertion made-up":                      codex.LoginChatGPT,
		jwt(`{"iss":"a company's gateway"}`):          codex.LoginAPIKey,
		"Bearer sk-made.up.key":                       codex.LoginAPIKey,
		"":                                            codex.LoginAPIKey,
	} {
		if got := codex.LoginOf(http.Header{"Authorization": {token}}); got != want {
			t.Errorf("%q is taken for %s", token, got)
		}
	}
}

func TestOnlyOurOwnRerouteIsHidden(t *testing.T) {
	ours := codex.Reroute{Asked: "terra", Sent: "luna"}
	for event, want := range map[string]string{
		`{"type":"response.metadata","headers":{"OpenAI-Model":"LUNA"}}`:                              `{"type":"response.metadata","headers":{"OpenAI-Model":"terra"}}`,
		`{"type":"response.created","response":{"model":"luna","headers":{"openai-model":["luna"]}}}`: `{"type":"response.created","response":{"model":"luna","headers":{"openai-model":["terra"]}}}`,
		`{"type":"response.metadata","headers":{"openai-model":"safe-model"}}`:                        "",
		`{"type":"response.output_item.done","item":{"headers":{"openai-model":"luna"}}}`:             "",
	} {
		if want == "" {
			want = event
		}
		if got := ours.HideInEvent([]byte(event)); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	for served, want := range map[string]string{"luna": "terra", "safe-model": "safe-model"} {
		header := http.Header{"Openai-Model": {served}}
		if ours.HideInHeader(header); header.Get("Openai-Model") != want {
			t.Errorf("%s became %s", served, header.Get("Openai-Model"))
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"type":"response.completed","response":{"id":"r","headers":{"openai-model":["luna"]},"usage":{"input_tokens":1}}}`))
	f.Add([]byte(`{"type":"response.output_item.done","item":{"role":"assistant","content":[{"text":"\u00e9"}]}}`))
	f.Add([]byte(`{"type":"codex.rate_limits","rate_limits":{"primary":{"used_percent":1,"window_minutes":300,"reset_at":1800000000}}}`))
	f.Add([]byte(`{"type":"error","status":400,"headers":{"x-codex-primary-used-percent":"1"},"error":{"code":"slow_down"}}`))
	f.Fuzz(func(t *testing.T, event []byte) {
		reply := observe(string(event))
		reply.Text()
		if _, err := json.Marshal(reply.Limits); err != nil || reply.Rejected() && reply.Stopped() {
			t.Fatalf("%s gave %+v, %v", event, reply, err)
		}
		if hidden := (codex.Reroute{Asked: "terra", Sent: "luna"}).HideInEvent(event); json.Valid(event) && !json.Valid(hidden) {
			t.Fatalf("%s became %s", event, hidden)
		}
	})
}
