//go:build linux

package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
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

func TestAWorkspacesCallsAndSearchesGoToItsRegion(t *testing.T) {
	t.Parallel()
	m := residentMachine(t)
	m.OpenAI.Script(agenttest.Main, agenttest.Code(`text(await tools.web__run({search_query:[{q:"our plans"}]}))`))
	m.Exec("hello")

	for _, call := range m.OpenAI.WaitRequests(agenttest.Main, 2) {
		if got := call.Header.Get("X-Openai-Account-Routing-Override"); got != "us" {
			t.Errorf("the region header is %q", got)
		}
	}
}
