package service

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
)

// Alive is for the tests outside the package.
var Alive = alive

// sleepAs starts a process with that name.
func sleepAs(t *testing.T, m *agenttest.Machine, name string, env ...string) *agenttest.Process {
	t.Helper()
	program := filepath.Join(t.TempDir(), name)
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	cmd := m.Command(program, "-c", "echo ready >&2; sleep 600 >&- 2>&-; exit")
	cmd.Env = append(cmd.Env, env...)
	process := m.Start(cmd)
	agenttest.Eventually(t, name, func() bool { return process.Stderr() != "" })
	return process
}

func TestOnlyCodexOfThisHomeHoldsTheURL(t *testing.T) {
	m := agenttest.NewMachine(t, agenttest.Options{})
	link := filepath.Join(m.Dir, "link")
	if err := os.Symlink(m.Paths.Codex, link); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, variable string
		holds          bool
	}{
		{"codex", "CODEX_HOME=", true},
		{"codex-x86_64-unknown-linux-musl", "CODEX_HOME=" + link, true},
		{"codex", "CODEX_HOME=" + m.Project, false},
		{"codex", "HOME=" + m.Project, false},
		{"editor", "CODEX_HOME=", false},
	} {
		pid := sleepAs(t, m, c.name, c.variable).Cmd.Process.Pid
		if got := slices.Contains(codexProcesses(m.Paths.Codex), pid); got != c.holds {
			t.Errorf("%s with %s: holds = %t", c.name, c.variable, got)
		}
	}
}

func TestTheAgentsOwnCodexHoldsNothing(t *testing.T) {
	m := agenttest.NewMachine(t, agenttest.Options{})
	sleepAs(t, m, "codex")
	s := Service{home: m.Paths}
	if own, others := s.Holders(control.Status{PID: os.Getpid()}), s.Holders(control.Status{}); own != 0 || others != 1 {
		t.Errorf("the agent's child counts %d times, and another's %d times", own, others)
	}
}

func TestAnotherProgramIsNeverSignalled(t *testing.T) {
	pid := sleepAs(t, agenttest.NewMachine(t, agenttest.Options{}), "editor").Cmd.Process.Pid
	if err := endProcess(t.Context(), pid, time.Second); err == nil || !alive(pid) {
		t.Errorf("endProcess: %v; alive = %t", err, alive(pid))
	}
}
