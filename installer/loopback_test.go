package installer_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

func TestAnOutboundProxyDoesNotSwallowCodexsCalls(t *testing.T) {
	eachCodex(t, func(t *testing.T, m *agenttest.Machine) {
		sink, dotenv := agenttest.NewSink(t), m.CodexFile(".env")
		original := "DATABASE=made-up-secret\r\nexport ALL_PROXY = '" + sink + "' # at work"
		m.WriteFile(dotenv, original)
		plain := slices.DeleteFunc(m.Env, func(v string) bool { return strings.HasPrefix(v, "NO_PROXY=") })
		m.Env = slices.Concat(plain, []string{"HTTP_PROXY=" + sink, "no_proxy=corp.example"})
		if plan := m.Jevctl("install").Stdout; !strings.Contains(plan, "+NO_PROXY=") || strings.Contains(plan, "made-up-secret") {
			t.Errorf("the plan is\n%s", plan)
		}
		m.Install()
		if again := m.Jevctl("install", "--apply", "--no-service"); again.Stdout != "Nothing to change.\n" {
			t.Errorf("a second install: %s", again)
		}
		if env := must(m.Paths.ReadManifest()).Env; env["ALL_PROXY"] != sink {
			t.Errorf("the agent has %v, without the proxy that Codex would have used", env)
		}

		m.OpenAI.RefuseUpgrades(0)
		m.OpenAI.Script(agenttest.Main, agenttest.Shell(`echo "[$NO_PROXY]"`))
		m.Exec("over a WebSocket")
		if last := m.OpenAI.Requests(agenttest.Main)[1]; !last.WebSocket || !strings.Contains(string(last.Body), "[127.0.0.1,,corp.example]") {
			t.Errorf("WebSocket: %v; the command saw %s", last.WebSocket, last.Body)
		}
		m.OpenAI.RefuseUpgrades(426)
		m.Exec("over HTTP")
		m.WaitRecords("call", 3, "call_kind=main")

		m.Jevctl("rollback", "--now")
		if got := m.ReadFile(dotenv); got != original {
			t.Errorf(".env is %q", got)
		}
		if found := m.Run("grep", "-r", "made-up-secret", m.Paths.Dir); found.ExitCode != 1 {
			t.Errorf("a copy is kept: %s", found)
		}
	})
}

func TestAProxySetAfterTheInstallIsNamedAndRepaired(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{})
	m.Install()
	if _, err := os.Stat(m.CodexFile(".env")); err == nil {
		t.Error("an install that needs no .env made one")
	}
	m.Env = append(m.Env, "all_proxy="+agenttest.NewSink(t), "NO_PROXY=*")
	startSession := func() string {
		hook := m.Command("jevctl", "hook")
		hook.Stdin = strings.NewReader(`{"hook_event_name":"SessionStart"}`)
		return m.Start(hook).Succeed().Stdout
	}
	if reply := startSession(); !strings.Contains(reply, "all_proxy is set") {
		t.Errorf("the hook says %q", reply)
	}
	m.Jevctl("install", "--apply", "--no-service")
	if reply := startSession(); strings.Contains(reply, "all_proxy") {
		t.Errorf("after the repair the hook says %q", reply)
	}
	m.Jevctl("rollback", "--now")
	if _, err := os.Stat(m.CodexFile(".env")); err == nil {
		t.Error("the rollback left a .env")
	}
}
