package agenttest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"jevctl/agent/control"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

// Install installs jevctl without a service, points it at the scripted Jev,
// applies the "KEY=VALUE" settings and starts the agent. Hooks stay untrusted
// until [Machine.TrustHooks].
func (m *Machine) Install(settings ...string) {
	m.t.Helper()
	m.Jevctl("install", "--apply", "--no-service")
	// On a busy machine even a loopback Jev can miss the default deadline.
	m.Set("jev.base_url="+m.Jev.URL, "router.timeout=1m", "preflight.timeout=30s")
	m.Set(settings...)
	m.StartAgent()
}

// Set applies "KEY=VALUE" settings with `jevctl config set`, and lets a running
// agent take them in.
func (m *Machine) Set(settings ...string) {
	m.t.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if setting == "router.scope=call" { // edited by hand, which needs no probe
			text := strings.Replace(m.ReadFile(m.Paths.Config()), `scope = "turn"`, `scope = "call"`, 1)
			if !strings.Contains(text, `scope = "call"`) {
				m.t.Fatalf("the settings name no scope:\n%s", text)
			}
			check(m.t, home.WriteFile(m.Paths.Config(), []byte(text)))
			continue
		}
		m.Jevctl("config", "set", key, value)
	}
	Eventually(m.t, "the agent to read its settings", func() bool {
		status, _ := m.Status()
		return status.ConfigProblem != config.ErrSaving.Error()
	})
}

// Status asks the agent, or the forwarder, about itself.
func (m *Machine) Status() (control.Status, error) {
	return control.Client{Socket: m.Paths.Socket()}.Status(Context(m.t))
}

// StartAgent starts `jevctl agent run` with [JevKey] and any further
// "NAME=value" variables, and waits until it answers.
func (m *Machine) StartAgent(env ...string) *Process {
	m.t.Helper()
	cmd := m.Command("jevctl", "agent", "run")
	cmd.Env = append(append(cmd.Env, "TYPESAFE_API_KEY="+JevKey), env...)
	m.agent = m.Start(cmd)
	Eventually(m.t, "the agent to answer", func() bool {
		if m.agent.Exited() {
			m.t.Fatalf("the agent ended: %s", m.agent.Wait())
		}
		status, err := m.Status()
		return err == nil && status.PID == cmd.Process.Pid
	})
	return m.agent
}

// Agent returns the process that [Machine.StartAgent] started last.
func (m *Machine) Agent() *Process { return m.agent }

// WaitRecords waits for at least n records of that kind whose fields match all
// the "field=value" filters, and returns every such record, oldest first.
func (m *Machine) WaitRecords(kind record.Kind, n int, filters ...string) (found []gjson.Result) {
	m.t.Helper()
	filters = append([]string{"kind=" + string(kind)}, filters...)
	Eventually(m.t, fmt.Sprintf("%d records with %s", n, filters), func() bool {
		found = m.records(filters)
		return len(found) >= n
	})
	return found
}

// Records is [Machine.WaitRecords], decoded: Records[record.Call](m, record.KindCall, 3).
func Records[T any](m *Machine, kind record.Kind, n int, filters ...string) []T {
	m.t.Helper()
	found := m.WaitRecords(kind, n, filters...)
	decoded := make([]T, len(found))
	for i, r := range found {
		check(m.t, json.Unmarshal([]byte(r.Raw), &decoded[i]))
	}
	return decoded
}

func (m *Machine) records(filters []string) (found []gjson.Result) {
	files, err := filepath.Glob(filepath.Join(m.Paths.Records(), "*.jsonl"))
	check(m.t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		check(m.t, err)
		for line := range bytes.Lines(data) {
			if r := gjson.ParseBytes(line); gjson.ValidBytes(line) && matches(r, filters) {
				found = append(found, r)
			}
		}
	}
	return found
}

func matches(r gjson.Result, filters []string) bool {
	for _, filter := range filters {
		if field, value, _ := strings.Cut(filter, "="); r.Get(field).String() != value {
			return false
		}
	}
	return true
}
