package service_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/installer"
	"jevctl/installer/service"
)

// takePort listens on the agent's port until the test ends.
func (m machine) takePort() (listener net.Listener) {
	agenttest.Eventually(m.t, "the port to be free", func() bool {
		var err error
		listener, err = net.Listen("tcp", m.manifest().Address())
		return err == nil
	})
	m.t.Cleanup(func() { listener.Close() })
	return listener
}

// serveAsStranger agrees to every request on the agent's port, and returns all that it has been sent.
func (m machine) serveAsStranger() (received func() string) {
	var mu sync.Mutex
	var all strings.Builder
	listener := m.takePort()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			dump, _ := httputil.DumpRequest(r, true)
			mu.Lock()
			defer mu.Unlock()
			all.Write(dump)
			w.Header().Set("Jevctl-Proof", r.Header.Get("Jevctl-Proof"))
			_, _ = io.WriteString(w, `{"role":"agent"}`)
		}))
	}()
	return func() string { mu.Lock(); defer mu.Unlock(); return all.String() }
}

func (m machine) promptHook() string { return m.hook("UserPromptSubmit") }

func (m machine) hook(event string) string {
	m.t.Helper()
	hook := m.Command("jevctl", "hook")
	hook.Stdin = strings.NewReader(`{"hook_event_name":"` + event + `","session_id":"open","turn_id":"turn","prompt":"go"}`)
	return m.Start(hook).Succeed().Stdout
}

func strangerOnThePort(m machine) {
	m.install()
	m.TrustHooks()
	if reply := m.promptHook(); reply != "" {
		m.t.Errorf("with all well the hook says %s", reply)
	}
	m.crashService()
	received := m.serveAsStranger()

	m.wantText(m.promptHook(), `"decision":"block"`)
	m.wantText(m.promptHook(), "another program holds jevctl's port, "+m.manifest().Address())
	m.wantText(m.fail("service", "status"), "another program")
	m.wantText(m.Run("jevctl", "status").Stdout, "another program")
	if got := received(); got == "" || strings.Contains(got, strings.TrimPrefix(m.manifest().Token, "jevctl-")) {
		m.t.Errorf("the stranger was sent:\n%s", got)
	}
	m.wantText(m.StartExec("a secret prompt").Wait().Stderr, "UserPromptSubmit Blocked")
	if got := received(); strings.Contains(got, "POST") || strings.Contains(got, "a secret prompt") {
		m.t.Errorf("the stranger was sent:\n%s", got)
	}

	ours := m.codexConfig()
	for key, value := range map[string]string{"model_provider": `"ollama"`, "openai_base_url": `"http://127.0.0.1:9/other"`} {
		m.SetCodexConfig(key, value)
		if reply := m.promptHook(); reply != "" {
			m.t.Errorf("with %s = %s the hook says %s", key, value, reply)
		}
		m.WriteFile(m.CodexFile("config.toml"), ours)
	}
	m.install() // moves to a free port
	m.wantText(m.promptHook(), "still calls the old port")
	m.runTask()
	if m.hook("SessionStart"); m.promptHook() != "" {
		m.t.Error("a thread that was resumed is still blocked")
	}
}

func TestASilentStrangerIsOneToo(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	m.Jevctl("install", "--apply", "--no-service")
	m.takePort()
	if err := installer.Revive(t.Context(), m.Paths); !errors.Is(err, control.ErrPortTaken) {
		t.Errorf("got %v", err)
	}
	m.Jevctl("service", "stop")
	m.check(installer.Revive(t.Context(), m.Paths))
}

func TestAnAgentWithoutItsSocketIsNoStranger(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	pid := m.install()
	m.check(os.Remove(m.Paths.Socket()))
	if reply := m.promptHook(); reply != "" || m.running(control.RoleAgent) != pid {
		t.Errorf("the hook says %s", reply)
	}
}

func TestACopiedHomeCannotSwitchOrStopTheOriginal(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	m.install()
	copied := filepath.Join(m.Home, ".codex-work")
	m.Start(m.Command("cp", "-a", m.Paths.Codex, copied)).Succeed()
	inCopy := func(args ...string) agenttest.Result {
		cmd := m.Command("jevctl", args...)
		cmd.Env = append(cmd.Env, "CODEX_HOME="+copied)
		return m.Start(cmd).Wait()
	}
	wantRefusal := func() {
		t.Helper()
		if r := inCopy("off"); r.ExitCode != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "JEVCTL_HOME="+m.Paths.Dir) {
			t.Errorf("off in the copy: %s", r)
		}
	}
	wantRefusal()
	m.killService()
	wantRefusal() // the copy's hooks would start the original's agent

	m.Jevctl("service", "start")
	m.Jevctl("off")
	pid := m.running(control.RoleAgent)
	for _, command := range []string{"off", "rollback"} {
		if r := inCopy(command); r.ExitCode != 0 || m.running(control.RoleAgent) != pid {
			t.Errorf("%s in the copy: %s", command, r)
		}
	}
}

// With no socket, as on a full disk, the port alone is asked, and a slow agent is as silent as a stranger.
func TestASlowAgentIsNoStranger(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.None}
	m.Install()
	pid := m.running(control.RoleAgent)
	m.check(syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { m.check(syscall.Kill(pid, syscall.SIGCONT)) }()
	if !service.New(m.Paths, m.manifest()).CanUsePort(t.Context()) {
		t.Error("an install would move to another port, and strand the open threads")
	}
	m.check(os.Remove(m.Paths.Socket()))
	if reply := m.promptHook(); strings.Contains(reply, "block") {
		t.Errorf("the hook says %s", reply)
	}
}

func TestAnAgentThatWaitsForItsPortHidesNoStranger(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.None}
	m.Jevctl("install", "--apply", "--no-service")
	m.serveAsStranger()
	agent := m.Start(m.Command("jevctl", "agent", "run"))
	agenttest.Eventually(t, "the agent to give up", func() bool {
		if _, err := service.Find(t.Context(), m.Paths); !errors.Is(err, control.ErrPortTaken) {
			t.Fatalf("got %v", err)
		}
		return agent.Exited()
	})
	m.wantText(agent.Wait().Stderr, "port is taken")
}

// A copy of Codex's home keeps the original's URL and hooks, and `service stop` does not know of it.
func TestACopiedHomeNeverWaitsInSilence(t *testing.T) {
	t.Parallel()
	m := newMachine(t, service.Supervisor)
	m.install()
	m.TrustHooks()
	copied := filepath.Join(m.Home, ".codex-work")
	m.Start(m.Command("cp", "-a", m.Paths.Codex, copied)).Succeed()
	m.WriteFile(filepath.Join(copied, "config.toml"), strings.ReplaceAll(m.codexConfig(), m.CodexFile("hooks.json"), filepath.Join(copied, "hooks.json")))
	original := m.Env
	inCopy := slices.Concat(original, []string{"CODEX_HOME=" + copied})

	m.killService()
	m.Env = inCopy
	m.runTask()
	m.wantText(m.ReadFile(fmt.Sprintf("/proc/%d/environ", m.running(control.RoleAgent))), "CODEX_HOME="+m.Paths.Codex+"\x00")

	m.Env = original
	m.Jevctl("service", "stop")
	m.Env = inCopy
	m.runTask()
	m.wantNothingLeft(m.manifest().Address())

	// The original moves to another port.
	m.Env = original
	taken := m.takePort()
	m.install()
	m.Env = slices.Concat(inCopy, []string{"JEVCTL_HOME=" + m.Paths.Dir})
	m.wantText(m.promptHook(), `"decision":"block"`)
	m.check(taken.Close())
	m.wantText(m.promptHook(), "no agent listens")
}
