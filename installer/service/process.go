package service

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/process"
)

const (
	// stopGrace is how long a process may drain before it is killed.
	stopGrace = 8 * time.Second
	// supervisorGrace lets a supervisor give its agent all of that.
	supervisorGrace = stopGrace + 2*time.Second
	// patience bounds each wait for a manager or a process.
	patience     = 30 * time.Second
	pollInterval = 10 * time.Millisecond
)

// output runs a manager's tool. Unlike the library, it keeps what the tool said.
func (s Service) output(ctx context.Context, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	said, err := usercodex.Writable(s.home).Command(ctx, tool, args...).CombinedOutput()
	text := strings.TrimSpace(string(said))
	if err != nil {
		return "", fmt.Errorf("`%s %s`: %w: %s", tool, strings.Join(args, " "), err, text)
	}
	return text, nil
}

func (s Service) run(ctx context.Context, tool string, args ...string) error {
	_, err := s.output(ctx, tool, args...)
	return err
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// await reports whether done came true in time.
func await(ctx context.Context, done func(context.Context) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !done(ctx) {
		if !sleep(ctx, pollInterval) {
			return false
		}
	}
	return true
}

// detach starts a process that outlives this one and its terminal. The channel
// receives the outcome if it exits first.
func (s Service) detach(cmd *exec.Cmd) (<-chan error, error) {
	cmd.Env = append(slices.DeleteFunc(os.Environ(), private), "JEVCTL_HOME="+s.home.Dir, "CODEX_HOME="+s.home.Codex)
	cmd.Dir = filepath.VolumeName(s.home.Dir) + string(filepath.Separator) // pin no folder of the user's
	cmd.SysProcAttr = process.Detached()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return exited, nil
}

// private reports whether a variable is more than a service manager would pass
// on. A shell's keys and settings must not live on in a background process; the
// outbound proxy and CA reach the agent through the manifest.
func private(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	switch name {
	case "HOME", "USER", "LOGNAME", "PATH", "LANG", "TZ", "TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
		"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "PROGRAMDATA", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP":
		return false
	}
	return true
}

// end stops the process that answers on the socket, if it has one of the roles.
func (s Service) end(ctx context.Context, roles ...control.Role) error {
	status, err := s.Status(ctx)
	if err != nil || !slices.Contains(roles, status.Role) {
		return nil
	}
	return endProcess(ctx, status.PID, stopGrace)
}

// endProcess asks a process of ours to exit, kills it after grace, and returns
// once it is gone.
func endProcess(ctx context.Context, pid int, grace time.Duration) error {
	switch name := process.Find(pid).Name; {
	case name == "":
		return nil
	case !strings.HasPrefix(name, "jevctl") && name != process.Find(os.Getpid()).Name:
		// Across a container's edge, a process id names someone else.
		return hint.With(fmt.Errorf("jevctl runs as process %d, but here that is %q", pid, name), "stop it where it was started")
	}
	found, err := os.FindProcess(pid)
	if err == nil {
		err = process.Terminate(found)
	}
	if err != nil && alive(pid) {
		return fmt.Errorf("cannot stop process %d: %w", pid, err)
	}
	if err == nil {
		defer time.AfterFunc(grace, func() { _ = found.Kill() }).Stop()
	}
	if !await(ctx, func(context.Context) bool { return !alive(pid) }) {
		return fmt.Errorf("process %d did not exit", pid)
	}
	return nil
}

func alive(pid int) bool { return process.Find(pid).Name != "" }
