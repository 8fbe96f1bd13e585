//go:build linux

package main

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// residentMachine is signed in to a ChatGPT workspace that keeps its model calls in a region.
func residentMachine(t *testing.T) *agenttest.Machine {
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT})
	to := func(address string) http.Handler {
		target, _ := url.Parse(address)
		return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	}
	backend := http.NewServeMux()
	backend.Handle("/", to(m.OpenAI.AccountURL))
	backend.Handle("/backend-api/codex/", to(m.OpenAI.URL))
	for _, path := range []string{"responses", "alpha/search"} {
		backend.HandleFunc("/backend-api/codex/"+path, func(http.ResponseWriter, *http.Request) { t.Errorf("%s left its region", path) })
	}
	home, region := httptest.NewServer(backend), httptest.NewTLSServer(to(m.OpenAI.URL))
	t.Cleanup(home.Close)
	t.Cleanup(region.Close)

	ca := filepath.Join(m.Dir, "ca.pem")
	m.WriteFile(ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: region.Certificate().Raw})))
	m.Env = append(m.Env, "CODEX_CA_CERTIFICATE="+ca)
	m.OpenAI.SetWorkspace(region.URL, "us")
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", home.URL+"/backend-api/codex"))
	m.SetCodexConfig("chatgpt_base_url", fmt.Sprintf("%q", home.URL+"/backend-api"))
	m.Install()
	return m
}

func TestAWorkspacesRegionIsLearnedAndOutlivesTheAgent(t *testing.T) {
	t.Parallel()
	m := residentMachine(t)
	m.OpenAI.Script(agenttest.Main, agenttest.Code(`text(await tools.web__run({search_query:[{q:"our plans"}]}))`))
	m.Exec("hello")

	// The next agent cannot run Codex, and still knows.
	m.Agent().Stop()
	manifest := m.ReadFile(m.Paths.Manifest())
	m.WriteFile(m.Paths.Manifest(), strings.ReplaceAll(manifest, `bin/codex"`, `bin/gone"`))
	if manifest == m.ReadFile(m.Paths.Manifest()) {
		t.Fatalf("the manifest names no Codex: %s", manifest)
	}
	m.StartAgent()
	m.Exec("hello again")

	for _, call := range m.OpenAI.WaitRequests(agenttest.Main, 3) {
		if got := call.Header.Get("X-Openai-Account-Routing-Override"); got != "us" {
			t.Errorf("the region header is %q", got)
		}
	}
	if stored, err := os.ReadFile(m.Paths.Path("workspaces.json")); err != nil || strings.Contains(string(stored), agenttest.AccountID) {
		t.Errorf("stored %s, %v", stored, err)
	}
}

func TestAWorkspaceThatWasNeverResolvedIsRefused(t *testing.T) {
	t.Parallel()
	m := residentMachine(t)
	manifest, err := m.Paths.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"https://api.openai.com/auth":{"chatgpt_plan_type":"enterprise"}}`))
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, manifest.BaseURL()+"/responses", strings.NewReader("{}"))
	req.Header = http.Header{"Authorization": {"Bearer a." + claims + ".c"}, "Chatgpt-Account-Id": {"another-workspace"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusBadRequest || !strings.Contains(string(body), "jevctl rollback") {
		t.Errorf("got %d %s", resp.StatusCode, body)
	}
}
