package service_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/control"
	"jevctl/installer"
	"jevctl/installer/service"
)

// TestUnwritable mounts small disks, in a mount namespace of its own.
func TestUnwritable(t *testing.T) {
	t.Parallel()
	if os.Getenv("JEVCTL_TEST_ISOLATED") == "" {
		rerunIsolated(t)
		return
	}
	for name, scenario := range map[string]func(machine){
		"full": fullDisk, "read-only": readOnlyHome, "all read-only": readOnlyParent, "config of Codex": readOnlyCodexConfig,
		"held config": heldCodexConfig,
	} {
		for _, kind := range []service.Kind{service.Supervisor, service.Systemd} {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				m := newMachine(t, kind)
				if kind == service.Systemd {
					m.Env = append(m.Env, "XDG_RUNTIME_DIR="+agenttest.ScratchDir(t))
					m.logIn()
				}
				scenario(m)
			})
		}
	}
}

func (m machine) mountSmallDisk(dir string) {
	m.check(os.MkdirAll(dir, 0o700))
	m.check(syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m,mode=700"))
	m.t.Cleanup(func() { m.check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

// fill leaves no free block on the small disk at dir.
func (m machine) fill(dir string) {
	m.t.Helper()
	filler, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	m.check(err)
	defer filler.Close()
	if _, err := filler.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.ENOSPC) {
		m.t.Fatalf("the disk did not fill: %v", err)
	}
}

func (m machine) makeReadOnly(dir string) {
	m.crashService() // a disk with a file open for writing cannot be made read-only
	m.check(syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
}

// coverReadOnly leaves the files that are open as they are.
func (m machine) coverReadOnly(path string) {
	m.check(syscall.Mount(path, path, "", syscall.MS_BIND, ""))
	m.t.Cleanup(func() { m.check(syscall.Unmount(path, syscall.MNT_DETACH)) })
	m.check(syscall.Mount("", path, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
}

func (m machine) wantSwitch(on bool) {
	m.t.Helper()
	if status, err := service.Find(m.t.Context(), m.Paths); err != nil || status.Enabled != on {
		m.t.Errorf("want the switch %v: %+v, %v", on, status, err)
	}
}

func (m machine) wantCodexConfig(want string) {
	m.t.Helper()
	if got := m.codexConfig(); got != want {
		m.t.Errorf("Codex's config is:\n%s", got)
	}
}

func fullDisk(m machine) {
	original := m.codexConfig()
	m.mountSmallDisk(m.Paths.Codex)
	m.WriteFile(m.CodexFile("config.toml"), original)
	m.install()
	// The next byte of this file needs another block.
	settings := m.ReadFile(m.Paths.Config())
	m.WriteFile(m.Paths.Config(), settings+strings.Repeat("\n", 16*os.Getpagesize()-len(settings)))
	m.crashService()
	jevctl := func(args ...string) { m.t.Helper(); m.fill(m.Paths.Codex); m.Jevctl(args...) }
	m.check(os.RemoveAll(m.Paths.Path("supervisor.pid")))

	jevctl("service", "start")
	m.check(installer.CheckHealth(m.t.Context(), m.manifest()))
	jevctl("off")
	m.wantSwitch(false)
	jevctl("on")
	m.wantSwitch(true)
	m.WriteFile(m.Paths.Config(), settings)
	jevctl("off")
	m.wantSwitch(false)
	m.wantText(m.ReadFile(m.Paths.Config()), "enabled = false")

	jevctl("service", "stop")
	m.wantNothingLeft(m.manifest().Address())
	if strings.Contains(m.codexConfig(), m.manifest().Token) || !m.manifest().Stopped {
		m.t.Error("the stop was not saved")
	}
	jevctl("service", "start")
	m.wantText(m.codexConfig(), m.manifest().BaseURL())
	jevctl("rollback")
	m.wantNothingLeft(m.manifest().Address())
	m.wantCodexConfig(original)
	m.wantNoUnits()
	jevctl("rollback", "--purge")
	if left, _ := os.ReadDir(m.Paths.Codex); len(left) != 2 {
		m.t.Errorf("beside the config and the filler, Codex's home holds %v", left)
	}
}

func readOnlyHome(m machine) {
	original := m.codexConfig()
	m.mountSmallDisk(m.Paths.Dir)
	m.install()
	m.TrustHooks()
	m.WriteFile(m.Paths.Config(), strings.Replace(m.ReadFile(m.Paths.Config()), "\nenabled = true", "\n", 1)) // on is the default
	m.makeReadOnly(m.Paths.Dir)
	m.runTask() // the hook starts the agent

	m.Jevctl("off")
	m.wantSwitch(false)
	m.Jevctl("service", "restart")
	m.wantSwitch(false)
	m.Jevctl("on")
	m.wantSwitch(true)

	m.Jevctl("service", "stop")
	m.runTask() // and now it does not
	m.wantNothingLeft(m.manifest().Address())
	m.Jevctl("service", "start")

	finish := m.openTask()
	m.wantText(m.Jevctl("rollback").Stderr, "run this again later")
	m.running(control.RoleForwarder)
	finish()
	m.wantNothingLeft(m.manifest().Address())
	m.wantCodexConfig(original)
	m.wantNoUnits()

	m.check(syscall.Mount("", m.Paths.Dir, "", syscall.MS_REMOUNT, ""))
	if m.Jevctl("rollback"); installer.Installed(m.Paths) {
		m.t.Error("a second rollback did not finish the job")
	}
}

// This write fails only once it is tried, and the agent must then stay.
func readOnlyCodexConfig(m machine) {
	pid := m.install()
	m.coverReadOnly(m.CodexFile("config.toml"))
	m.fail("service", "stop")
	m.wantText(m.fail("rollback"), "the agent keeps running")
	if m.running(control.RoleAgent) != pid {
		m.t.Error("the agent was replaced")
	}
}

// With nowhere to save the switch, `off` takes the agent out of Codex's way.
func readOnlyParent(m machine) {
	disk := filepath.Join(m.Home, "disk")
	m.mountSmallDisk(disk)
	m.Paths.Dir = filepath.Join(disk, "jevctl")
	m.Env = append(m.Env, "JEVCTL_HOME="+m.Paths.Dir)
	m.install()
	m.coverReadOnly(disk)

	m.wantText(m.Jevctl("off").Stdout, "straight upstream")
	m.wantNothingLeft(m.manifest().Address())
	m.runTask()
}

// No file can be renamed onto a mount, as a container makes of a single file. On Windows
// the same holds for any file that a program has open.
func heldCodexConfig(m machine) {
	original, path := m.codexConfig(), m.CodexFile("config.toml")
	m.check(syscall.Mount(path, path, "", syscall.MS_BIND, ""))
	m.t.Cleanup(func() { m.check(syscall.Unmount(path, syscall.MNT_DETACH)) })
	m.install()
	m.wantText(m.codexConfig(), m.manifest().BaseURL())
	m.Jevctl("rollback")
	m.wantCodexConfig(original)
}
