package codexinfo

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/store/home"
)

// backend answers the question for a login's workspaces. There is no Codex on its machine.
type backend struct {
	home   home.Home
	url    string
	status atomic.Int32
	answer atomic.Value
	asked  atomic.Int32
}

func newBackend(t *testing.T, answer string) *backend {
	b := &backend{home: home.Home{Dir: t.TempDir(), Codex: t.TempDir()}}
	b.status.Store(http.StatusOK)
	b.answer.Store(answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.asked.Add(1); r.URL.Path != "/backend-api/wham/accounts/check" || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer a.") {
			t.Errorf("asked %s with %v", r.URL, r.Header)
		}
		w.WriteHeader(int(b.status.Load()))
		_, _ = io.WriteString(w, b.answer.Load().(string))
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	if err := os.WriteFile(b.home.CodexConfig(), fmt.Appendf(nil, "chatgpt_base_url = %q", b.url+"/backend-api/"), 0o600); err != nil {
		t.Fatal(err)
	}
	return b
}

// agent is a newly started agent's view, with that upstream.
func (b *backend) agent(t *testing.T, upstream string) func(account, plan string) (codex.Residency, error) {
	w := NewWorkspaces(b.home, home.Manifest{Upstream: home.Upstream{ChatGPT: upstream + codex.BackendPath}}, slog.New(slog.DiscardHandler))
	return func(account, plan string) (codex.Residency, error) {
		claims := base64.RawURLEncoding.EncodeToString([]byte(`{"https://api.openai.com/auth":{"chatgpt_plan_type":"` + plan + `"}}`))
		return w.Residency(t.Context(), http.Header{"Authorization": {"Bearer a." + claims + ".c"}, "Chatgpt-Account-Id": {account}}, &http.Transport{DisableKeepAlives: true})
	}
}

func account(id, origin, region string) string {
	return fmt.Sprintf(`{"id":%q,"workspace_backend_origin":%q,"account_routing_override":%q}`, id, origin, region)
}

func accounts(list ...string) string { return `{"accounts":[` + strings.Join(list, ",") + `]}` }

func TestEachAccountGetsItsOwnRegionForOneQuestion(t *testing.T) {
	b := newBackend(t, accounts(account("team-us", "https://us.invalid/", "us"), account("team-any", "NO_CONSTRAINT", "NO_CONSTRAINT")))
	residency := b.agent(t, b.url)
	var calls sync.WaitGroup
	for range 8 {
		for id, want := range map[string]codex.Residency{"team-us": {Origin: "https://us.invalid", Region: "us"}, "team-any": {Origin: b.url}} {
			calls.Go(func() {
				if got, err := residency(id, "team"); got != want || err != nil {
					t.Errorf("%s: got %+v, %v", id, got, err)
				}
			})
		}
	}
	if calls.Wait(); b.asked.Load() != 2 {
		t.Errorf("the backend was asked %d times", b.asked.Load())
	}
	if stored, err := os.ReadFile(b.home.Path("workspaces.json")); err != nil || strings.Contains(string(stored), "team-") || strings.Contains(string(stored), "Bearer") {
		t.Errorf("stored %s, %v", stored, err)
	}
}

func TestAStoredRegionStandsOnlyWhileTheBackendIsSilent(t *testing.T) {
	b := newBackend(t, accounts(account("team", "https://us.invalid", "us")))
	expect := func(region string) {
		t.Helper()
		if got, err := b.agent(t, b.url)("team", "enterprise"); got.Region != region || err != nil {
			t.Errorf("got %+v, %v, want %s", got, err, region)
		}
	}
	expect("us")
	b.status.Store(http.StatusBadGateway)
	expect("us")
	b.status.Store(http.StatusOK)
	b.answer.Store(`{"accounts":{"team":{"account":` + account("team", "https://cr.invalid", "us_cr") + `}}}`)
	expect("us_cr")
}

func TestWithoutAnAnswerOnlyALoginWithNoRegionGoesAhead(t *testing.T) {
	good := account("team", "https://us.invalid", "us")
	for _, c := range []struct {
		status int32
		answer string
		want   int
	}{
		{401, "", 401}, // so that Codex renews its login
		{500, "", 502},
		{200, "<html>", 400},
		{200, accounts(account("other", "NO_CONSTRAINT", "NO_CONSTRAINT")), 400},
		{200, accounts(good, good), 400},
		{200, accounts(`{"id":"team"}`), 400},
		{200, accounts(account("team", "http://us.invalid", "us")), 400},
		{200, accounts(account("team", "https://user@us.invalid", "us")), 400},
		{200, accounts(account("team", "https://us.invalid/path", "us")), 400},
		{200, accounts(account("team", "https://us.invalid", "us\r\nX: y")), 400},
	} {
		b := newBackend(t, c.answer)
		b.status.Store(c.status)
		_, err := b.agent(t, b.url)("team", "enterprise")
		if refusal, ok := errors.AsType[*proxy.Refusal](err); !ok || refusal.Status != c.want || !strings.Contains(err.Error(), "jevctl service stop") {
			t.Errorf("%d %s: got %#v", c.status, c.answer, err)
		}
		if got, err := b.agent(t, b.url)("team", "pro"); got != (codex.Residency{}) || err != nil {
			t.Errorf("%d %s: one person's plan got %+v, %v", c.status, c.answer, got, err)
		}
	}
}

func TestALoginWithNoRegionDoesNotAnswerForAnotherOfItsAccount(t *testing.T) {
	b := newBackend(t, accounts(account("team", "https://us.invalid", "us")))
	residency := b.agent(t, b.url)
	b.status.Store(http.StatusForbidden)
	if _, err := residency("team", "pro"); err != nil {
		t.Fatal(err)
	}
	b.status.Store(http.StatusOK)
	if got, err := residency("team", "enterprise"); got.Region != "us" || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARenewedLoginIsAskedForAtOnce(t *testing.T) {
	b := newBackend(t, accounts(account("team", "https://us.invalid", "us")))
	residency := b.agent(t, b.url)
	b.status.Store(http.StatusUnauthorized)
	if _, err := residency("team", "enterprise"); err == nil {
		t.Fatal("a call went ahead without its region")
	}
	b.status.Store(http.StatusOK)
	if got, err := residency("team", "enterprise"); got.Region != "us" || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAGatewayOfTheUsersKeepsItsCalls(t *testing.T) {
	b := newBackend(t, accounts(account("team", "https://us.invalid", "us")))
	if got, err := b.agent(t, "http://127.0.0.1:1")("team", "team"); got != (codex.Residency{}) || err != nil || b.asked.Load() > 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}
