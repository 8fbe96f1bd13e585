package service_test

import (
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/installer/service"
)

const (
	isolate        = "testdata/without-host-systemd"
	systemdProgram = "/lib/systemd/systemd"
)

func TestSystemd(t *testing.T) {
	t.Parallel()
	if os.Getenv("JEVCTL_TEST_ISOLATED") == "" {
		rerunIsolated(t)
		return
	}
	all := map[string]func(machine){
		"the socket holds the port": socketHoldsThePort,
		"ends badly":                endsBadly,
		"login":                     startsAtLogin,
		"port taken at login":       portTakenAtLogin,
		"awkward home":              awkwardHome,
		"another home":              anotherHomeStaysOut,
		"replaces the supervisor":   replacesTheSupervisor,
		"planted tools":             plantedToolsAreNotRun,
	}
	maps.Copy(all, scenarios)
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, service.Systemd)
			m.Env = append(m.Env, "XDG_RUNTIME_DIR="+agenttest.ScratchDir(t))
			m.logIn()
			scenario(m)
		})
	}
}

// rerunIsolated runs this same test where the machine's own systemd is out of reach.
func rerunIsolated(t *testing.T) {
	agenttest.CodexPath(t, agenttest.NewCodex)
	agenttest.Need(t, systemdProgram, "systemctl", "unshare", "findmnt", "setpriv")
	if output, err := exec.Command(isolate, "true").CombinedOutput(); err != nil {
		agenttest.Missing(t, "root, with namespaces and cgroup2, for a private systemd: "+strings.TrimSpace(string(output)))
	}
	args := []string{os.Args[0], "-test.run=^" + t.Name() + "$", "-test.v"}
	for _, arg := range os.Args[1:] {
		if _, subtests, _ := strings.Cut(arg, "/"); strings.HasPrefix(arg, "-test.run=") {
			args[1] += "/" + subtests
		}
	}
	output, err := exec.Command(isolate, args...).CombinedOutput()
	t.Logf("%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+"/") {
		t.Fatalf("the isolated run did not pass: %v", err)
	}
}

// logIn starts the user's manager, in a cgroup of its own and with no privileges.
func (m machine) logIn() {
	m.t.Helper()
	manager := m.Start(m.Command("sh", "-ec", `echo $$ >"$(mktemp -d /sys/fs/cgroup/user.XXXXXX)/cgroup.procs"
		exec setpriv --bounding-set=-all env -u TYPESAFE_BASE_URL `+systemdProgram+` --user`))
	agenttest.Eventually(m.t, "systemd to start", func() bool {
		if manager.Exited() {
			m.t.Fatalf("systemd ended: %s", manager.Wait())
		}
		return m.Run("systemctl", "--user", "is-active", "default.target").ExitCode == 0
	})
}

func (m machine) logOut() {
	m.t.Helper()
	m.systemctl("exit")
	agenttest.Eventually(m.t, "systemd to exit", func() bool { return len(m.Processes()) == 0 })
}

func (m machine) systemctl(args ...string) string {
	m.t.Helper()
	return m.Start(m.Command("systemctl", append([]string{"--user"}, args...)...)).Succeed().Stdout
}

func (m machine) wantNoUnits() {
	m.t.Helper()
	_ = filepath.WalkDir(filepath.Join(m.Home, ".config"), func(path string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			m.t.Errorf("%s is left", path)
		}
		return nil
	})
}

func plantedToolsAreNotRun(m machine) {
	planted := filepath.Join(m.Dir, "tmp")
	m.WriteFile(planted+"/script", "#!/bin/sh\n: >'"+planted+"/mark'\n")
	for _, tool := range []string{"systemctl", "loginctl", "git"} {
		m.Start(m.Command("install", "-m", "700", planted+"/script", planted+"/"+tool)).Succeed()
	}
	m.Env = append(m.Env, "PATH="+planted+":"+m.Dir+"/bin:/usr/bin:/bin")
	m.install()
	m.Jevctl("rollback")
	if _, err := os.Stat(planted + "/mark"); err == nil {
		m.t.Error("a planted tool ran")
	}
}

func socketHoldsThePort(m machine) {
	m.wantText(m.Jevctl("install", "--full").Stdout, "+ListenStream=127.0.0.1:")
	m.wantNoUnits()
	pid := m.install()
	m.check(syscall.Kill(pid, syscall.SIGKILL))
	agenttest.Eventually(m.t, "a new agent", func() bool {
		conn, err := net.Dial("tcp", m.manifest().Address())
		m.check(err)
		conn.Close()
		status, err := m.Status()
		return err == nil && status.PID != pid
	})
	m.rollBackUnits()
}

// systemd keeps listing a unit that has failed, even without its file.
func endsBadly(m machine) {
	m.install()
	dropIn := filepath.Join(m.Home, ".local/share/systemd/user/jevctl.service.d/fail.conf")
	m.WriteFile(dropIn, "[Service]\nExecStopPost=/bin/false\n")
	m.systemctl("daemon-reload")
	m.rollBackUnits()
}

func (m machine) rollBackUnits() {
	m.t.Helper()
	m.Jevctl("rollback")
	m.wantNoUnits()
	if units := m.systemctl("list-units", "--all", "--no-legend", "jevctl*"); units != "" {
		m.t.Errorf("systemd still knows:\n%s", units)
	}
}

func startsAtLogin(m machine) {
	pid := m.install()
	m.logOut()
	m.wantText(m.fail("service", "start"), "does not answer in this session")
	m.logIn()
	m.awaitNewAgent(pid)

	m.Jevctl("service", "stop")
	m.logOut()
	m.logIn()
	m.wantNothingLeft(m.manifest().Address())

	m.Jevctl("service", "start")
	m.logOut()
	m.Jevctl("rollback")
	m.wantNoUnits()
}

func awkwardHome(m machine) {
	for _, name := range []string{"two words %h $HOME ${USER} {{Path}} é", `o'brien "x" \n`} {
		m.Paths.Dir = filepath.Join(m.Home, name)
		m.Env = append(m.Env, "JEVCTL_HOME="+m.Paths.Dir)
		m.install()
		m.Jevctl("rollback")
		m.wantNoUnits()
	}
}

// This is what keeps every other test, and the demo, out of a developer's own manager.
func anotherHomeStaysOut(m machine) {
	m.kind = service.Supervisor
	m.Env = append(m.Env, "HOME="+agenttest.ScratchDir(m.t), "CODEX_HOME="+m.Paths.Codex)
	defer m.Jevctl("rollback")
	m.install()
	m.wantNoUnits()
}

func replacesTheSupervisor(m machine) {
	session := m.Env
	m.kind, m.Env = service.Supervisor, slices.Concat(session, []string{"XDG_RUNTIME_DIR="})
	m.install()
	m.kind, m.Env = service.Systemd, session
	m.install()
	agent := m.running(control.RoleAgent)
	agenttest.Eventually(m.t, "the agent to be alone", func() bool { return slices.Equal(m.ours(), []int{agent}) })

	// Under su or cron the manager is out of reach, and its units must stay.
	m.Env = slices.Concat(session, []string{"XDG_RUNTIME_DIR="})
	m.wantText(m.fail("install", "--apply"), "normal login")
	m.Env = session
	m.wantText(m.Jevctl("install").Stdout, "Nothing to change")
}

func portTakenAtLogin(m machine) {
	m.install()
	taken := m.manifest().Address()
	m.logOut()
	other, err := net.Listen("tcp", taken)
	m.check(err)
	defer other.Close()
	m.logIn()
	if m.install(); strings.Contains(m.codexConfig(), taken) {
		m.t.Error("Codex still points at another program's port")
	}
}
