package proxy_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// forwarder returns the base URL of a proxy with no interceptor.
func forwarder(t *testing.T, upstream string, residency codex.Residency, unresolved error) string {
	t.Helper()
	p, err := proxy.New(proxy.Options{
		Token: "tok", APIKeyURL: upstream + "/v1/", ChatGPTURL: upstream + "/chatgpt?tenant=a", Log: slog.New(slog.DiscardHandler),
		Residency: func(context.Context, http.Header, http.RoundTripper) (codex.Residency, error) {
			return residency, unresolved
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return serve(t, p.ServeHTTP) + "/tok/backend-api/codex"
}

func get(t *testing.T, url string, header http.Header) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header, req.Host = header, cmp.Or(header.Get("Host"), req.Host)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

func TestStrangersAreRefused(t *testing.T) {
	base := forwarder(t, serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused request went upstream") }), codex.Residency{}, nil)
	for name, c := range map[string]struct {
		url    string
		header http.Header
	}{
		"wrong token":  {strings.Replace(base, "/tok/", "/tol/", 1), http.Header{}},
		"no token":     {strings.Replace(base, "/tok/", "/", 1), http.Header{}},
		"other base":   {base + "x", http.Header{}},
		"foreign host": {base, http.Header{"Host": {"rebound.example"}}},
		"origin":       {base, http.Header{"Origin": {"null"}}},
		"browser":      {base, http.Header{"Sec-Fetch-Site": {"cross-site"}}},
	} {
		if status, _ := get(t, c.url+"/models", c.header); status != http.StatusForbidden {
			t.Errorf("%s: got %d", name, status)
		}
	}
	if status, _ := get(t, base+codex.HealthPath, http.Header{}); status != http.StatusNoContent {
		t.Errorf("health: got %d", status)
	}
}

func TestEachLoginReachesItsOwnUpstreamOnAnyPath(t *testing.T) {
	base := forwarder(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RequestURI+r.Header.Get("X-Forwarded-For"))
	}), codex.Residency{}, nil)
	for login, want := range map[agenttest.Login]string{agenttest.APIKey: "/v1/new/a%2Fb?x=1;2", agenttest.ChatGPT: "/chatgpt/new/a%2Fb?tenant=a&x=1;2"} {
		if _, got := get(t, base+"/new/a%2Fb?x=1;2", login.Header()); got != want {
			t.Errorf("%s: got %s, want %s", login, got, want)
		}
	}
}

func TestAWorkspacesCallsStayInItsRegion(t *testing.T) {
	home := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a call left its region") })
	region := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("X-Openai-Account-Routing-Override"))
	})
	base := forwarder(t, home, codex.Residency{Origin: region, Region: "us"}, nil)
	for _, path := range []string{"/responses", "/alpha/search"} {
		if _, got := get(t, base+path, agenttest.ChatGPT.Header()); got != "/chatgpt"+path+" us" {
			t.Errorf("%s: got %q", path, got)
		}
	}
	base = forwarder(t, home, codex.Residency{}, errors.New("the way out"))
	if status, body := get(t, base+"/responses", agenttest.ChatGPT.Header()); status != http.StatusBadRequest || !strings.Contains(body, "the way out") {
		t.Errorf("unresolved: got %d %s", status, body)
	}
}

func TestOnlyRoutingCookiesAreKept(t *testing.T) {
	base := forwarder(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"__cflb=node7; Path=/", "session=private; Path=/"}
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	}), codex.Residency{}, nil)
	get(t, base+"/models", http.Header{})
	if _, got := get(t, base+"/models", http.Header{}); got != "__cflb=node7" {
		t.Errorf("got %q", got)
	}
}

func TestAnUnreachableUpstreamIsNamed(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	status, body := get(t, forwarder(t, gone.URL, codex.Residency{}, nil)+"/models", http.Header{})
	if status != http.StatusBadGateway || !strings.Contains(body, "jevctl: cannot reach 127.0.0.1") {
		t.Errorf("got %d %s", status, body)
	}
}

// problem is what the proxy tells `status` of its way upstream.
func problem(t *testing.T, base string) string {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, base+codex.HealthPath, nil)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.Header.Get(codex.ProblemHeader)
}

func TestALoopIsRefusedEvenThroughAToolThatDropsHeaders(t *testing.T) {
	for _, dropsHeaders := range []bool{false, true} {
		var base string
		var rounds atomic.Int32
		base = forwarder(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if rounds.Add(1); dropsHeaders {
				r.Header = http.Header{}
			}
			status, body := get(t, base+"/models", r.Header)
			http.Error(w, body, status)
		}), codex.Residency{}, nil)
		status, body := get(t, base+"/models", http.Header{})
		if status != http.StatusBadRequest || !strings.Contains(body, codex.LoopNextStep) || !strings.Contains(problem(t, base), "loop") || !dropsHeaders && rounds.Load() != 32 {
			t.Errorf("got %d %s after %d rounds", status, body, rounds.Load())
		}
	}
}

func TestLikeRequestsAtOnceAreNoLoopAndInOrdinaryNumbersUnchanged(t *testing.T) {
	for n, ordinary := range map[int]bool{20: true, 64: false} {
		var arrived, done sync.WaitGroup
		arrived.Add(n)
		base := forwarder(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			arrived.Done()
			arrived.Wait()
			_, _ = io.WriteString(w, r.Header.Get("Via"))
		}), codex.Residency{}, nil)
		for range n {
			done.Go(func() {
				if status, body := get(t, base+"/models", http.Header{}); status != http.StatusOK {
					t.Errorf("got %d %s", status, body)
					arrived.Done()
				} else if ordinary && body != "" {
					t.Errorf("upstream saw Via: %s", body)
				}
			})
		}
		done.Wait()
	}
}

func TestAChallengeIsNamedUntilACallGetsThrough(t *testing.T) {
	base := forwarder(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "challenge" {
			w.Header().Set("Cf-Mitigated", "challenge")
			http.Error(w, "<html>Just a moment...</html>", http.StatusForbidden)
		}
	}), codex.Residency{}, nil)
	status, body := get(t, base+"/models?challenge", http.Header{})
	if status != http.StatusForbidden || !strings.Contains(body, "jevctl service stop") || !strings.Contains(problem(t, base), "Cloudflare") {
		t.Errorf("got %d %s", status, body)
	}
	if get(t, base+"/models", http.Header{}); problem(t, base) != "" {
		t.Error("the problem outlives its end")
	}
}
