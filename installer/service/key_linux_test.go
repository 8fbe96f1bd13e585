package service_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/installer/service"
)

func (m machine) setKey(key string) string {
	m.t.Helper()
	set := m.Command("jevctl", "key", "set")
	set.Stdin = strings.NewReader(key + "\n")
	return m.Start(set).Succeed().Stdout
}

func (m machine) awaitKeyProblem(want string) {
	m.t.Helper()
	agenttest.Eventually(m.t, "the agent's key problem to be "+want, func() bool {
		status, err := m.Status()
		return err == nil && strings.Contains(status.KeyProblem, want) && (want == "") == (status.KeyProblem == "")
	})
}

func TestKeyReachesTheServiceWithNoRestart(t *testing.T) {
	for _, backend := range []string{"secret-service", "file"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, service.Supervisor)
			if backend == "secret-service" {
				m.StartBus().Unlock()
			}
			m.Env = append(m.Env, "TYPESAFE_API_KEY=made-up-shell-key")
			pid := m.install()
			m.Set("jev.base_url="+m.Jev.URL, "router.send=facts", "router.timeout=1m")
			m.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
			m.awaitKeyProblem("no TypeSafe key")

			m.wantText(m.setKey(agenttest.JevKey), backend)
			m.awaitKeyProblem("")
			m.runTask()
			m.Jev.WaitRequests(agenttest.Route, 1) // the scripted Jev accepts no other key

			m.Jevctl("key", "delete")
			m.awaitKeyProblem("no TypeSafe key")
			if status, _ := m.Status(); status.PID != pid {
				t.Error("the agent was restarted")
			}
		})
	}
}

func TestBrokenKeyringLeavesForwardingWorking(t *testing.T) {
	t.Parallel()
	m := newMachine(t, service.Supervisor)
	bus := m.StartBus()
	bus.Unlock()
	m.install()
	m.Set("jev.base_url="+m.Jev.URL, "router.send=facts")
	m.setKey(agenttest.JevKey)

	bus.Lock()
	m.Jevctl("service", "restart")
	m.awaitKeyProblem("locked")
	m.runTask()

	socket := filepath.Join(m.Dir, "stalled")
	stalled, err := net.Listen("unix", socket) // it never answers
	m.check(err)
	defer stalled.Close()
	m.Env = append(m.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+socket)
	m.Jevctl("service", "restart")
	m.runTask()
	m.awaitKeyProblem("answer")
	if requests := m.Jev.Requests(); len(requests) > 0 {
		t.Errorf("Jev got %d requests from an agent with no key", len(requests))
	}
}
