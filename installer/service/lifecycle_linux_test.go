package service_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/agent/util/hint"
	"jevctl/installer/service"
)

// scenarios are what must hold under every kind of service.
var scenarios = map[string]func(machine){
	"stop and start":           stopAndStart,
	"killed in mid-task":       killedInMidTask,
	"upgraded in mid-stream":   upgradedInMidStream,
	"forwarder after stop":     forwarderAfterStop,
	"install takes over":       installTakesOver,
	"revived by the hook":      revivedByTheHook,
	"a hung agent":             hungAgent,
	"a frozen agent":           frozenAgent,
	"a stranger on the port":   strangerOnThePort,
	"port taken":               portTaken,
	"behind a corporate proxy": behindACorporateProxy,
}

func TestSupervisor(t *testing.T) {
	t.Parallel()
	all := map[string]func(machine){
		"forwarder after purge": forwarderAfterPurge, "rollback now": rollbackNow, "no way back": upgradeWithNoWayBack,
		"a killed upgrade": killedUpgrade, "what a rollback leaves": whatARollbackLeaves,
	}
	maps.Copy(all, scenarios)
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newMachine(t, service.Supervisor))
		})
	}
}

func stopAndStart(m machine) {
	original := m.codexConfig()
	first := m.install()
	address := m.manifest().Address()
	m.wantText(m.Jevctl("service", "status").Stdout, m.kind.Describe())
	if m.Jevctl("service", "start"); m.install() != first {
		m.t.Error("starting or installing again replaced a healthy agent")
	}
	if m.Jevctl("service", "restart"); m.running(control.RoleAgent) == first {
		m.t.Error("restart kept the process")
	}
	if m.Jevctl("service", "logs").Stdout == "" {
		m.t.Error("the log is empty")
	}

	for range 2 {
		m.Jevctl("service", "stop")
		m.wantNothingLeft(address)
	}
	m.wantText(m.fail("service", "status"), "jevctl service start")
	m.TrustHooks()
	m.runTask() // straight upstream, and the hook respects the stop
	m.wantNothingLeft(address)

	m.Jevctl("service", "start")
	m.running(control.RoleAgent)
	m.wantText(m.codexConfig(), m.manifest().BaseURL())

	m.Jevctl("rollback")
	m.wantNothingLeft(address)
	if got := m.codexConfig(); got != original {
		m.t.Errorf("Codex's config after rollback:\n%s", got)
	}
}

func killedInMidTask(m machine) {
	pid := m.install()
	codex, gate := m.heldTask()
	m.check(syscall.Kill(pid, syscall.SIGKILL))
	gate.Release()
	m.awaitNewAgent(pid)
	m.wantText(codex.Succeed().Stdout, "finished")
}

// laterBuild returns a program that differs from the one on the machine's PATH.
func (m machine) laterBuild() string {
	newer := filepath.Join(m.Dir, "newer", "jevctl")
	m.WriteFile(newer+".part", m.ReadFile(filepath.Join(m.Dir, "bin", "jevctl"))+"a later build")
	// Copied by another process: a file that this one has open for writing may leak into a fork, and then cannot be run.
	m.Start(m.Command("install", newer+".part", newer)).Succeed()
	return newer
}

// The upgrade fails at its last step, and the program that it puts back does not run.
func upgradeWithNoWayBack(m machine) {
	m.install()
	newer := m.laterBuild()
	m.check(os.Remove(m.Paths.Binary()))
	m.WriteFile(m.Paths.Binary(), "damaged")
	m.check(os.Remove(m.CodexFile("hooks.json")))
	m.check(os.MkdirAll(m.CodexFile(".hooks.json.jevctl-new/in the way"), 0o700))
	finish := m.openTask()
	m.wantText(m.Run(newer, "install", "--apply").Stderr, "Codex now goes straight upstream")
	finish()
	m.runTask()
}

// No hook is trusted, so none starts the agent.
func killedUpgrade(m machine) {
	pid := m.install()
	newer := m.laterBuild()
	codex, gate := m.heldTask() // which keeps the old agent draining
	upgrade := m.Command(newer, "install", "--apply")
	m.Start(upgrade)
	agenttest.Eventually(m.t, "the old agent to be told to stop", func() bool {
		status, _ := m.Status()
		return status.PID != pid
	})
	_ = upgrade.Process.Kill() // on a loaded machine it may have finished
	gate.Release()
	m.awaitNewAgent(pid)
	m.wantText(codex.Succeed().Stdout, "finished")

	m.Start(m.Command(newer, "install", "--apply")).Succeed()
	if kept, _ := filepath.Glob(filepath.Join(m.Paths.Backups(), "*", "*-jevctl")); len(kept) > 0 {
		m.t.Errorf("the backups keep the earlier program: %v", kept)
	}
}

// The home is the user's choice and holds a file of theirs, and the program that removes it all is the installed copy.
func whatARollbackLeaves(m machine) {
	m.Paths.Dir = filepath.Join(m.Home, "elsewhere")
	m.Env = append(m.Env, "JEVCTL_HOME="+m.Paths.Dir)
	m.install()
	m.TrustHooks()
	m.runTask()
	m.WriteFile(m.Paths.Path("notes.txt"), "the user's")
	state := []string{"balance.json", "codex.json", "workspaces.json", "notices/a.blocked", "details/a.json", "cache/a/b", "tasks/a/b"}
	for _, name := range state {
		m.WriteFile(m.Paths.Path(name), "{}")
	}
	m.Jevctl("rollback")
	for _, name := range state {
		if _, err := os.Stat(m.Paths.Path(name)); err == nil {
			m.t.Errorf("the rollback left %s", name)
		}
	}
	m.install()
	m.runTask()
	m.Start(m.Command(m.Paths.Binary(), "rollback", "--purge")).Succeed()
	if left, _ := os.ReadDir(m.Paths.Dir); len(left) != 1 || left[0].Name() != "notes.txt" {
		m.t.Errorf("after the purge the home holds %v", left)
	}
}

func upgradedInMidStream(m machine) {
	pid := m.install()
	newer := m.laterBuild()
	codex, gate := m.heldTask()
	upgrade := m.Start(m.Command(newer, "install", "--apply"))
	agenttest.Eventually(m.t, "the old agent to be told to stop", func() bool {
		status, _ := m.Status()
		return status.PID != pid || upgrade.Exited()
	})
	gate.Release()
	upgrade.Succeed()
	m.wantText(codex.Succeed().Stdout, "finished")
	if running := m.ReadFile(fmt.Sprintf("/proc/%d/exe", m.running(control.RoleAgent))); !strings.HasSuffix(running, "a later build") {
		m.t.Error("the agent still runs the earlier binary")
	}
}

func forwarderAfterStop(m machine) {
	m.install()
	finish := m.openTask()
	m.wantText(m.Jevctl("service", "stop").Stdout, "forwarder")
	forwarder := m.running(control.RoleForwarder)
	if m.Jevctl("service", "stop"); m.running(control.RoleForwarder) != forwarder {
		m.t.Error("a second stop replaced the forwarder")
	}
	m.check(syscall.Kill(forwarder, syscall.SIGKILL))
	agenttest.Eventually(m.t, "a new forwarder", func() bool {
		status, err := m.Status()
		return err == nil && status.PID != forwarder
	})
	m.Jevctl("service", "start")
	m.running(control.RoleAgent)
	m.Jevctl("service", "stop")
	finish()
	m.wantNothingLeft(m.manifest().Address())
}

func forwarderAfterPurge(m machine) {
	m.install()
	address := m.manifest().Address()
	finish := m.openTask()
	m.wantText(m.Jevctl("rollback", "--purge").Stdout, "forwarder")
	finish()
	m.wantNothingLeft(address)
	if entries, err := os.ReadDir(m.Paths.Dir); err == nil {
		m.t.Errorf("after the purge the home holds %v", entries)
	}
}

func installTakesOver(m machine) {
	m.install()
	finish := m.openTask()
	m.Jevctl("rollback")
	m.running(control.RoleForwarder)
	m.install()
	finish()
}

func rollbackNow(m machine) {
	m.install()
	address := m.manifest().Address()
	m.openTask()
	m.Jevctl("service", "stop")
	m.Jevctl("rollback", "--now")
	m.wantNothingLeft(address)
}

// After a container's restart, or a `systemctl stop`, nothing else would start the agent.
func revivedByTheHook(m machine) {
	m.install()
	m.TrustHooks()
	m.crashService()
	m.wantText(m.fail("service", "status"), "cannot reach its model")
	m.runTask()
	m.running(control.RoleAgent)
}

func hungAgent(m machine) {
	pid := m.install()
	m.check(syscall.Kill(pid, syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Second)
	defer cancel()
	m.wantText(hint.Next(service.Revive(ctx, m.Paths)), "jevctl service restart")
	m.Jevctl("service", "restart")
	m.awaitNewAgent(pid)
}

func frozenAgent(m machine) {
	pid := m.install()
	m.check(syscall.Kill(pid, syscall.SIGSTOP))
	frozen := time.Now()
	codex := m.StartExec("go")
	agenttest.Eventually(m.t, "the frozen agent to be killed", func() bool { return !service.Alive(pid) })
	m.awaitNewAgent(pid)
	m.t.Logf("replaced after %v", time.Since(frozen))
	m.wantText(codex.Succeed().Stdout, "finished")
}

// Codex is pointed at the port only once the agent answers there.
func portTaken(m machine) {
	m.install()
	m.Jevctl("service", "stop")
	stopped := m.codexConfig()
	m.takePort()
	m.wantText(m.fail("service", "start"), "port is not free")
	if m.codexConfig() != stopped {
		m.t.Error("Codex was pointed at another program's port")
	}
	m.runTask()
}

func TestTheAgentStopsCleanly(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{})
	m.Install()
	if r := m.Agent().Stop(); r.ExitCode != 0 {
		t.Error(r)
	}
}

func TestReviveNamesTheRepair(t *testing.T) {
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	m.check(service.Revive(t.Context(), m.Paths)) // not installed

	m.Jevctl("install", "--apply", "--no-service")
	m.wantText(hint.Next(service.Revive(t.Context(), m.Paths)), "jevctl agent run")

	m.install()
	m.check(os.Remove(m.Paths.Binary()))
	m.killService()
	m.wantText(hint.Next(service.Revive(t.Context(), m.Paths)), "jevctl install --apply")
}

func TestThreadsThatOpenTogetherReviveOneAgent(t *testing.T) {
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	m.install()
	m.killService()
	t.Setenv("HOME", m.Home)
	var hooks sync.WaitGroup
	for range 16 {
		hooks.Go(func() {
			if err := service.Revive(t.Context(), m.Paths); err != nil {
				t.Error(err)
			}
		})
	}
	hooks.Wait()
	supervisors := slices.DeleteFunc(m.ours(), func(pid int) bool {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return !strings.Contains(string(arguments), "supervise")
	})
	if len(supervisors) != 1 {
		t.Errorf("the supervisors are %v", supervisors)
	}
}

func TestSupervisorEndsWithItsHomes(t *testing.T) {
	t.Parallel()
	m := machine{agenttest.NewMachine(t, agenttest.Options{}), t, service.Supervisor}
	m.install()
	m.check(os.Rename(m.Paths.Codex, m.Paths.Codex+".old"))
	agenttest.Eventually(t, "the supervisor and agent to exit", func() bool { return len(m.ours()) == 0 })
}
