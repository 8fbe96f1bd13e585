//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// target is one process between the client and the upstream.
type target struct {
	name string
	url  string
	pid  int
	// adapt, if set, turns Codex's body into the one that asks this target to route.
	adapt func([]byte) []byte
	// machine is set for jevctl.
	machine *agenttest.Machine
	// routes marks an active router. Its calls each start a turn, unless they are all inTurn.
	routes, inTurn bool
}

// world is the upstream and the Jev that all targets share.
type world struct {
	*testing.B
	upstream, jev string
}

func newWorld(b *testing.B) *world {
	upstream, jev := httptest.NewServer(http.HandlerFunc(serveUpstream)), httptest.NewServer(http.HandlerFunc(serveJev))
	b.Cleanup(upstream.Close)
	b.Cleanup(jev.Close)
	return &world{b, upstream.URL, jev.URL}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// launch starts a server on a free port of a throwaway machine.
func (w *world) launch(name, path string, command func(m *agenttest.Machine, port int) *exec.Cmd) *target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	address := listener.Addr().(*net.TCPAddr)
	w.must(listener.Close())
	m := agenttest.NewMachine(w, agenttest.Options{Codex: agenttest.NewCodex})
	process := m.Start(command(m, address.Port))
	agenttest.Eventually(w, name+" to listen", func() bool {
		if process.Exited() {
			w.Fatalf("%s: %s", name, process.Wait())
		}
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return &target{name: name, url: "http://" + address.String() + path, pid: process.Cmd.Process.Pid}
}

func (w *world) floor() *target {
	return w.launch("floor", "/responses", func(m *agenttest.Machine, port int) *exec.Cmd {
		self, err := os.Executable()
		w.must(err)
		cmd := m.Command(self)
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=127.0.0.1:%d %s", floorVariable, port, w.upstream))
		return cmd
	})
}

// jevctl is installed as a user would, and records every call.
func (w *world) jevctl(name string, settings ...string) *target {
	m := agenttest.NewMachine(w, agenttest.Options{Codex: agenttest.NewCodex})
	m.SetCodexConfig("openai_base_url", fmt.Sprintf("%q", w.upstream))
	m.Env = append(m.Env, "TYPESAFE_BASE_URL="+w.jev)
	m.Install(append([]string{"router.send=facts"}, settings...)...)
	manifest, err := m.Paths.ReadManifest()
	w.must(err)
	return &target{name: name, url: manifest.BaseURL() + "/responses", pid: m.Agent().Cmd.Process.Pid, machine: m}
}

func (w *world) routed() *target {
	t := w.jevctl("asking", routing()...)
	t.routes = true
	return t
}

func (w *world) inTurn() *target {
	t := w.jevctl("inside a turn", routing()...)
	t.routes, t.inTurn = true, true
	return t
}

// routing turns the router on with the settings that jevctl recommends, and no control group.
func routing() []string {
	return []string{"router.baseline=gpt-6.1-terra:medium", "router.mode=active", "router.send=request"}
}

// openAIProxy decides nothing.
func (w *world) openAIProxy() *target {
	return w.launch("openai-proxy", "/v1/responses", func(m *agenttest.Machine, port int) *exec.Cmd {
		cmd := m.Command("codex", "responses-api-proxy", "--port", fmt.Sprint(port), "--upstream-url", w.upstream+"/v1/responses")
		cmd.Stdin = strings.NewReader(agenttest.OpenAIKey + "\n")
		return cmd
	})
}

// opencodex asks Jev once for each call to its model jev-auto.
func (w *world) opencodex() *target {
	modules := filepath.Join(os.Getenv("JEVCTL_BENCH_OPENCODEX"), "node_modules")
	bun, _ := filepath.Glob(filepath.Join(modules, "@oven", "bun-*", "bin", "bun"))
	if len(bun) == 0 {
		w.Skip("skipped: needs opencodex, which scripts/bench fetches")
	}
	t := w.launch("opencodex", "/v1/responses", func(m *agenttest.Machine, port int) *exec.Cmd {
		const local = `"apiKey":"made-up","allowPrivateNetwork":true,"liveModels":false`
		m.WriteFile("config.json", fmt.Sprintf(`{
			"hostname":"127.0.0.1", "port":%d, "codexAutoStart":false, "catalogAutoRefresh":{"enabled":false},
			"claudeCode":{"enabled":false}, "clientIntegrations":{"codex":false,"grok":false,"claude-desktop":false},
			"defaultProvider":"upstream",
			"providers":{
				"upstream":{"adapter":"openai-responses","baseUrl":"%s/v1","models":["gpt-6.1-terra","gpt-6-luna"],"reasoningEfforts":["medium","high"],%[4]s},
				"jev":{"adapter":"jev-decision","baseUrl":"%[3]s/v1/systemone","models":["jev-1.14.0"],%[4]s}},
			"combos":{"routed":{"alias":"jev-auto","strategy":"jev","decisionProvider":"jev",
				"targets":[{"provider":"upstream","model":"gpt-6.1-terra"},{"provider":"upstream","model":"gpt-6-luna"}]}}}`,
			port, w.upstream, w.jev, local))
		server := filepath.Join(modules, "@bitkyc08", "opencodex", "src", "server", "index.ts")
		cmd := m.Command(bun[0], "-e", fmt.Sprintf("(await import(%q)).startServer(%d)", server, port))
		cmd.Env = append(cmd.Env, "OPENCODEX_HOME="+m.Project, "OCX_TELEMETRY=0", "OCX_DISABLE_UPDATE_CHECK=1",
			"OCX_DISABLE_CHILD_CACHE_FILL=1", "OPENCODEX_DISABLE_ORPHAN_CLEANUP=1")
		return cmd
	})
	t.adapt = func(body []byte) []byte {
		return bytes.Replace(body, []byte(`"model":"gpt-6.1-terra"`), []byte(`"model":"jev-auto"`), 1)
	}
	return t
}
