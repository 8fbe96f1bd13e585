package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
)

// These tests repeat, with the real Codex, what users of other proxies have reported.

// wiretap sits between Codex and the agent, and returns the model calls as Codex sent them.
func wiretap(t *testing.T, m *agenttest.Machine) (sent func() []*http.Request) {
	t.Helper()
	manifest, err := m.Paths.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var calls []*http.Request
	tap := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: manifest.Address()})
		if r.In.Method != http.MethodPost {
			return
		}
		body, _ := io.ReadAll(r.In.Body)
		kept := r.In.Clone(t.Context())
		kept.Body, r.Out.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(bytes.NewReader(body))
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, kept)
	}})
	t.Cleanup(tap.Close)
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", strings.Replace(manifest.BaseURL(), "http://"+manifest.Address(), tap.URL, 1)))
	return func() []*http.Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(calls)
	}
}

func TestCompressedAndPlainBodiesAreBothRouted(t *testing.T) {
	t.Parallel()
	for login, encoding := range map[agenttest.Login]string{agenttest.ChatGPT: "zstd", agenttest.APIKey: ""} {
		t.Run(string(login), func(t *testing.T) {
			m := routedMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: login, HTTPOnly: true})
			m.Exec("Hello.")
			call := m.OpenAI.Requests(agenttest.Main)[0]
			if got := call.Header.Get("Content-Encoding"); call.Pair() != m.Tier("luna") || got != encoding {
				t.Errorf("the call ran on %s with the encoding %q", call.Pair(), got)
			}
		})
	}
}

func TestCodexStartsWithoutReconnectingWhateverUpstreamSaysToAnUpgrade(t *testing.T) {
	m := routedMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	for _, status := range []int{0, http.StatusMethodNotAllowed, http.StatusNotFound, http.StatusBadRequest} {
		m.OpenAI.RefuseUpgrades(status)
		result := m.Exec("Hello.")
		calls := m.OpenAI.Requests(agenttest.Main)
		if strings.Contains(result.Stderr, "Reconnecting") || calls[len(calls)-1].WebSocket != (status == 0) {
			t.Errorf("upgrade status %d: %s", status, result)
		}
	}
}

// Only the model, the effort and the hint that names the model may differ. The
// rest keeps upstream's prompt cache and Guardian's reviews working.
func TestSessionsInputAndReviewsArriveAsCodexSentThem(t *testing.T) {
	m := routedMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT, HTTPOnly: true})
	sent := wiretap(t, m)
	last := agenttest.Say("done")
	last.Header = http.Header{"X-Codex-Primary-Used-Percent": {"42.5"}, "X-Codex-Primary-Window-Minutes": {"300"}}
	m.OpenAI.Script(agenttest.Main, agenttest.Shell("echo '<é & \u2028>'; rm -rf build"), last)

	turn := converse(t, m, "-c", `approvals_reviewer="auto_review"`, "-c", `approval_policy="on-request"`).turn("Clean up.", nil)

	arrived := m.OpenAI.Requests()
	if got, want := agenttest.Pairs(arrived), []string{m.Tier("luna"), "codex-auto-review:low", m.Tier("sol")}; !slices.Equal(got, want) {
		t.Fatalf("the calls ran on %q, want %q", got, want)
	}
	for i, original := range sent() {
		body, err := agenttest.ReadBody(original)
		if err != nil {
			t.Fatal(err)
		}
		mayDiffer := []string{"Connection"}
		if arrived[i].Kind == agenttest.Main {
			mayDiffer = append(mayDiffer, "Content-Length", "X-Codex-Routing-Hint")
			if !slices.Equal(beyondThePair(body), beyondThePair(arrived[i].Body)) {
				t.Errorf("call %d changed in more than its pair", i)
			}
		} else if !bytes.Equal(body, arrived[i].Body) {
			t.Error("Guardian's request changed")
		}
		for name, values := range original.Header {
			if !slices.Contains(mayDiffer, name) && !slices.Equal(values, arrived[i].Header[name]) {
				t.Errorf("call %d: the header %s changed to %q", i, name, arrived[i].Header[name])
			}
		}
	}
	showsQuota := func(n cli.Notification) bool {
		return n.Method == "account/rateLimits/updated" && gjson.GetBytes(n.Params, "rateLimits.primary.windowDurationMins").Int() == 300
	}
	if !slices.ContainsFunc(turn.Events, showsQuota) {
		t.Error("the quota headers did not reach Codex")
	}
}

// beyondThePair returns the bytes of each part of a body that carries neither model nor effort.
func beyondThePair(body []byte) (parts []string) {
	for key, value := range gjson.ParseBytes(body).ForEach {
		switch key.Str {
		case "model", "reasoning":
		case "input":
			for _, item := range value.Get(`#(type!="configuration_update")#`).Array() {
				parts = append(parts, item.Raw)
			}
		default:
			parts = append(parts, key.Raw, value.Raw)
		}
	}
	return parts
}

func TestOurSwitchRaisesNoFlaggedAccountWarningButARealRerouteDoes(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]agenttest.Options{
		"new,websocket": {Codex: agenttest.NewCodex, Login: agenttest.ChatGPT},
		"old,http":      {Codex: agenttest.OldCodex, Login: agenttest.ChatGPT, HTTPOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := routedMachine(t, options)
			m.OpenAI.Script(agenttest.Main, agenttest.Say("ours"), agenttest.Reply{Model: "gpt-5.5"})
			c := converse(t, m)
			if shown := alarms(c.turn("Hello.", nil)); shown != nil || m.OpenAI.Requests(agenttest.Main)[0].Pair() != m.Tier("luna") {
				t.Errorf("after our switch the user saw %q", shown)
			}
			if shown := strings.Join(alarms(c.turn("Again.", nil)), "\n"); !strings.Contains(shown, "flagged") || !strings.Contains(shown, "gpt-5.5") {
				t.Errorf("after upstream's reroute the user saw %q", shown)
			}
		})
	}
}
