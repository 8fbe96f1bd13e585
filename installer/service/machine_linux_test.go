package service_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/installer/service"
)

// machine is a throwaway machine with real Codex, and a way to run a service.
type machine struct {
	*agenttest.Machine
	t    *testing.T
	kind service.Kind
}

// newMachine gives each kind of service another login and transport, so that
// every scenario runs with both.
func newMachine(t *testing.T, kind service.Kind) machine {
	t.Helper()
	options := agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT}
	if kind == service.Systemd {
		options.Login, options.HTTPOnly = agenttest.APIKey, true
	}
	m := machine{agenttest.NewMachine(t, options), t, kind}
	m.OpenAI.Always(agenttest.Main, agenttest.Say("finished"))
	return m
}

func (m machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) manifest() home.Manifest {
	m.t.Helper()
	manifest, err := m.Paths.ReadManifest()
	m.check(err)
	return manifest
}

// install returns the agent's process id.
func (m machine) install() int {
	m.t.Helper()
	m.Jevctl("install", "--apply")
	if kind := service.Kind(m.manifest().Service); kind != m.kind {
		m.t.Fatalf("installed as %q, want %q", kind, m.kind)
	}
	return m.running(control.RoleAgent)
}

// running returns the id of the process on the socket, which must have that role.
func (m machine) running(role control.Role) int {
	m.t.Helper()
	status, err := service.Find(m.t.Context(), m.Paths)
	if err != nil || status.Role != role {
		m.t.Fatalf("want the %s to be running: %+v, %v", role, status, err)
	}
	return status.PID
}

func (m machine) awaitNewAgent(old int) {
	m.t.Helper()
	agenttest.Eventually(m.t, "a new agent", func() bool {
		status, err := m.Status()
		return err == nil && status.Role == control.RoleAgent && status.PID != old
	})
}

// ours lists the machine's jevctl processes.
func (m machine) ours() (pids []int) {
	for _, pid := range m.Processes() {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "jevctl\n" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (m machine) killService() {
	m.t.Helper()
	var killed []int
	agenttest.Eventually(m.t, "the service to die", func() bool {
		for _, pid := range m.ours() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			killed = append(killed, pid)
		}
		return !slices.ContainsFunc(killed, service.Alive) && len(m.ours()) == 0
	})
}

// crashService leaves nothing that would start the agent again, as after a container's restart.
func (m machine) crashService() {
	m.t.Helper()
	if m.kind == service.Systemd {
		m.systemctl("stop", "jevctl.socket", "jevctl.service")
	}
	m.killService()
}

func (m machine) wantNothingLeft(address string) {
	m.t.Helper()
	agenttest.Eventually(m.t, "jevctl to be gone from "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err != nil && len(m.ours()) == 0
	})
}

func (m machine) codexConfig() string { return m.ReadFile(m.CodexFile("config.toml")) }

func (m machine) fail(args ...string) string {
	m.t.Helper()
	result := m.Run("jevctl", args...)
	if result.ExitCode != 1 {
		m.t.Fatalf("jevctl %s: want a failure, got %s", args, result)
	}
	return result.Stderr
}

func (m machine) wantText(text, want string) {
	m.t.Helper()
	if !strings.Contains(text, want) {
		m.t.Errorf("want %q in:\n%s", want, text)
	}
}

func (m machine) runTask() {
	m.t.Helper()
	m.wantText(m.Exec("go").Stdout, "finished")
}

// openTask leaves Codex running a command, between two calls of one thread. The
// function that it returns lets the task go on, and requires it to finish.
func (m machine) openTask() (finish func()) {
	m.t.Helper()
	m.OpenAI.Script(agenttest.Main, agenttest.Code(
		`await tools.exec_command({cmd: "touch started; until [ -e go-on ]; do sleep 0.05; done", yield_time_ms: 30000})`))
	codex := m.StartExec("go")
	agenttest.Eventually(m.t, "Codex to run its command", func() bool {
		if codex.Exited() {
			m.t.Fatalf("Codex ended: %s", codex.Wait())
		}
		_, err := os.Stat(filepath.Join(m.Project, "started"))
		return err == nil
	})
	return func() {
		m.t.Helper()
		m.WriteFile("go-on", "")
		m.wantText(codex.Succeed().Stdout, "finished")
	}
}

// heldTask leaves Codex waiting for an answer in the middle of a tool loop.
func (m machine) heldTask() (*agenttest.Process, *agenttest.Gate) {
	m.t.Helper()
	gate := agenttest.NewGate()
	m.OpenAI.Script(agenttest.Main, agenttest.Shell("true"), agenttest.Say("finished").Held(gate))
	codex := m.StartExec("go")
	gate.Wait(m.t)
	return codex, gate
}
