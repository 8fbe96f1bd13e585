package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/installer/service"
)

// TestOtherSystems runs the managers of macOS and Windows against the stand-ins in testdata/tools.
func TestOtherSystems(t *testing.T) {
	t.Parallel()
	agenttest.CodexPath(t, agenttest.NewCodex)
	agenttest.Need(t, "python3")
	program := buildForOtherSystems(t)
	// The checkout may be in a temporary folder, from which jevctl runs no tool.
	tools := agenttest.ScratchDir(t)
	if output, err := exec.Command("cp", "testdata/tools/launchctl", "testdata/tools/schtasks", tools).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for kind, all := range map[service.Kind]map[string]func(machine){
		service.Launchd: {
			"stop and start": stopAndStart, "killed in mid-task": killedInMidTask, "upgraded in mid-stream": upgradedInMidStream,
			"forwarder after stop": forwarderAfterStop, "a frozen agent": frozenAgent, "a failed upgrade": failedUpgrade,
			"started while the label lingers": startedWhileLingering,
		},
		service.LogonTask: {"stop and start": stopAndStart, "refused": logonRefused, "what a rollback leaves": whatARollbackLeaves},
	} {
		for name, scenario := range all {
			t.Run(string(kind)+"/"+name, func(t *testing.T) {
				t.Parallel()
				m := newMachine(t, kind)
				m.Env = append(m.Env, "JEVCTL_TEST_SYSTEM="+map[service.Kind]string{service.Launchd: "darwin", service.LogonTask: "windows"}[kind])
				for name, target := range map[string]string{
					"jevctl": program, "launchctl": tools + "/launchctl", "schtasks": tools + "/schtasks", "reg": tools + "/schtasks",
				} {
					m.check(os.Symlink(target, filepath.Join(m.Dir, "bin", name)))
				}
				scenario(m)
			})
		}
	}
}

func buildForOtherSystems(t *testing.T) string {
	dir := agenttest.ScratchDir(t)
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "jevctl")
	if err := os.WriteFile(overlay, []byte(`{"Replace": {"system.go": "testdata/system.go"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", program, "jevctl/cmd/jevctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func startedWhileLingering(m machine) {
	pid := m.install()
	m.Start(m.Command(filepath.Join(m.Dir, "bin", "launchctl"), "bootout", fmt.Sprintf("gui/%d/jevctl", os.Getuid()))).Succeed()
	m.Jevctl("service", "start")
	m.awaitNewAgent(pid)
	m.Jevctl("rollback")
	if left, _ := os.ReadDir(filepath.Join(m.Home, "Library", "LaunchAgents")); len(left) > 0 {
		m.t.Errorf("the rollback left %v", left)
	}
}

func failedUpgrade(m machine) {
	m.install()
	newer, earlier := m.laterBuild(), m.ReadFile(m.Paths.Binary())
	finish := m.openTask()
	upgrade := func() string {
		m.t.Helper()
		r := m.Run(newer, "install", "--apply")
		if r.ExitCode != 1 || m.ReadFile(m.Paths.Binary()) != earlier {
			m.t.Fatalf("want a failure that brings the earlier program back: %s", r)
		}
		return r.Stderr
	}
	m.WriteFile(filepath.Join(m.Home, "launchd", "refuse-bootstrap-once"), "")
	m.wantText(upgrade(), "all changes were undone")
	m.running(control.RoleAgent)

	// Now the earlier agent cannot come back either.
	m.WriteFile(filepath.Join(m.Home, "launchd", "refuse-bootstrap"), "")
	m.wantText(upgrade(), "Codex now goes straight upstream")
	m.running(control.RoleForwarder)
	finish()
	m.runTask()
}

func logonRefused(m machine) {
	entry := func(tool string) string {
		text, _ := os.ReadFile(filepath.Join(m.Home, tool+"-entry"))
		return string(text)
	}
	m.WriteFile(filepath.Join(m.Home, "refuse-schtasks"), "")
	m.install()
	m.wantText(entry("reg"), `"`+m.Paths.Binary()+`" service supervise --detach`)
	if m.Jevctl("rollback"); entry("reg") != "" {
		m.t.Error("the rollback left the logon command")
	}

	m.WriteFile(filepath.Join(m.Home, "refuse-reg"), "")
	if said := m.Jevctl("install", "--apply").Stderr; !strings.Contains(said, "nothing of ours start at logon") {
		m.t.Errorf("install says:\n%s", said)
	}
	m.runTask()
}
