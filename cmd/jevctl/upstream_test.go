package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/store/home"
)

// otherTool starts a proxy that forwards to jevctl's, and returns its base URL.
func otherTool(t *testing.T, m *agenttest.Machine) (string, home.Manifest) {
	manifest, err := m.Paths.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	ours, _ := url.Parse(manifest.BaseURL())
	tool := httptest.NewServer(http.StripPrefix("/v1", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(ours) }}))
	t.Cleanup(tool.Close)
	return tool.URL + "/v1", manifest
}

func expectNamedEverywhere(t *testing.T, m *agenttest.Machine, words ...string) {
	t.Helper()
	for _, result := range []agenttest.Result{m.StartExec("Hello.").Wait(), m.Run("jevctl", "status"), m.Run("jevctl", "doctor")} {
		shown := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
		for _, word := range words {
			if !strings.Contains(shown, word) {
				t.Errorf("no word of %q: %s", word, result)
			}
		}
	}
}

func TestInstallLeavesAToolThatForwardsToUsInFront(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.Install()
	tool, before := otherTool(t, m)
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", tool))
	if status := m.Run("jevctl", "status"); strings.Contains(status.Stdout, "not this proxy's") {
		t.Errorf("%s", status)
	}
	for range 2 { // with the agent running, and then with it down
		m.Jevctl("install", "--apply", "--no-service")
		if after, err := m.Paths.ReadManifest(); err != nil || after.Upstream != before.Upstream || !strings.Contains(m.ReadFile(m.CodexFile("config.toml")), tool) {
			t.Fatalf("the upstream became %+v, %v", after.Upstream, err)
		}
		m.Agent().Stop()
	}
	m.StartAgent()
	m.Exec("Hello.")
}

func TestALoopOfProxiesIsNamedWithItsWayOut(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.Jevctl("install", "--apply", "--no-service")
	tool, manifest := otherTool(t, m)
	manifest.Upstream = home.Upstream{APIKey: tool, ChatGPT: tool}
	if err := home.WriteJSON(m.Paths.Manifest(), manifest); err != nil {
		t.Fatal(err)
	}
	m.StartAgent()
	expectNamedEverywhere(t, m, "in a loop", codex.LoopNextStep)
	if install := m.Run("jevctl", "install", "--no-service"); install.ExitCode == 0 || !strings.Contains(install.Stderr, "in a loop") {
		t.Errorf("%s", install)
	}
}

func TestACloudflareChallengeIsNamedWithItsWayOut(t *testing.T) {
	t.Parallel()
	cloudflare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cf-Mitigated", "challenge")
		http.Error(w, "<html>Just a moment...</html>", http.StatusForbidden)
	}))
	t.Cleanup(cloudflare.Close)
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT})
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", cloudflare.URL+codex.BackendPath))
	m.Install()
	expectNamedEverywhere(t, m, "Cloudflare", "jevctl service stop")
}

func TestASafetyStopReachesTheUserAndNoOtherModel(t *testing.T) {
	onLuna(t, func(t *testing.T, m *agenttest.Machine) {
		m.OpenAI.Always(agenttest.Main, agenttest.Fail(http.StatusForbidden, "misalignment_policy_violation", "Stopped for safety."))
		if result := m.StartExec("Hello.").Wait(); result.ExitCode == 0 || !strings.Contains(result.Stderr, "Stopped for safety.") {
			t.Errorf("%s", result)
		}
		for _, pair := range agenttest.Pairs(m.OpenAI.Requests(agenttest.Main)) {
			if !strings.Contains(pair, "luna") {
				t.Errorf("the call was tried on %s", pair)
			}
		}
	})
}
