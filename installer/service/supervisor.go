package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/process"
)

// orphanCheck is how often the supervisor makes sure that it is still wanted.
const orphanCheck = 5 * time.Second

// supervisor stands in for a service manager. Nothing starts it at login: the
// SessionStart hook does, when Codex next runs.
type supervisor struct{ Service }

// lockFile is held for as long as a supervisor runs, so its pid file is never
// believed after a crash or a reboot.
func (s supervisor) lockFile() string { return s.home.Path("supervisor.lock") }
func (s supervisor) pidFile() string  { return s.home.Path("supervisor.pid") }

func (supervisor) reachable(context.Context) bool { return true }
func (supervisor) files() []File                  { return nil }
func (supervisor) install(context.Context) error  { return nil }
func (s supervisor) active(context.Context) bool  { return home.Locked(s.lockFile()) }

func (s supervisor) start(ctx context.Context) error {
	if s.active(ctx) {
		return nil
	}
	_ = os.Remove(s.pidFile()) // in a read-only home it stays, and pid does without it
	_, err := s.detach(exec.Command(s.home.Binary(), "service", "supervise", s.home.Dir, s.home.Codex))
	return err
}

// restart replaces the supervisor too, which may be an older binary.
func (s supervisor) restart(ctx context.Context) error {
	if err := s.stop(ctx); err != nil {
		return err
	}
	return s.start(ctx)
}

// pid is the supervisor's process id, or 0 if that is not known.
func (s supervisor) pid(ctx context.Context) int {
	ours := func(pid int) bool { return process.Find(pid).Name == filepath.Base(s.home.Binary()) }
	brief, cancel := context.WithTimeout(ctx, time.Second) // a frozen agent does not answer
	defer cancel()
	if status, _ := s.Status(brief); status.Role == control.RoleAgent && ours(status.Parent) {
		return status.Parent
	}
	text, _ := os.ReadFile(s.pidFile())
	if pid, _ := strconv.Atoi(string(text)); s.active(ctx) && ours(pid) {
		return pid
	}
	return 0
}

func (s supervisor) stop(ctx context.Context) error {
	var pid int
	// The file is written just after the lock is taken.
	known := await(ctx, func(ctx context.Context) bool { pid = s.pid(ctx); return pid != 0 || !s.active(ctx) })
	if !known {
		return hint.With(fmt.Errorf("a supervisor holds %s, but its process cannot be found from here", s.lockFile()), "stop it where it was started")
	}
	if pid == 0 {
		return nil
	}
	if err := endProcess(ctx, pid, supervisorGrace); err != nil {
		return err
	}
	return s.end(ctx, control.RoleAgent) // left behind if the supervisor had to be killed
}

// StartSupervisor starts a detached supervisor, unless the home has one.
func StartSupervisor(ctx context.Context, h home.Home) error {
	return supervisor{Service{home: h}}.start(ctx)
}

// Supervise runs the agent, and again whenever it exits or freezes, until ctx ends. It
// returns at once if the home already has a supervisor.
func Supervise(ctx context.Context, h home.Home) error {
	s := supervisor{Service{home: h}}
	lock := flock.New(s.lockFile())
	defer lock.Close()
	// Someone who only asks whether a supervisor is active holds the lock for a moment.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// On a full or read-only disk it goes on without these two files.
	if _, err := lock.TryLockContext(brief, pollInterval); err != nil && brief.Err() != nil {
		return nil
	}
	_ = home.WriteFile(s.pidFile(), []byte(strconv.Itoa(os.Getpid())))
	defer os.Remove(s.pidFile())

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.stopWhenOrphaned(ctx, stop)
	keepRunning(ctx, func() bool { s.runAgent(ctx); return true })
	return nil
}

func (s supervisor) runAgent(ctx context.Context) {
	m, _ := s.home.ReadManifest() // without one, the agent exits and says why
	agent := exec.CommandContext(ctx, s.home.Binary(), "agent", "run", "--service")
	log, err := s.openCrashLog()
	if err == nil { // a full disk must not keep the agent from running
		defer log.Close()
		agent.Stderr = log
	}
	if err := runWatched(ctx, agent, m.Address()); ctx.Err() == nil && log != nil {
		err = cmp.Or(err, errors.New("it was told to stop"))
		fmt.Fprintf(log, "%s the agent ended and will be started again: %v\n", time.Now().Format(time.DateTime), err)
	}
}

// stopWhenOrphaned stops once both homes have been deleted: no Codex points at
// the agent then, and no command could find it to stop it.
func (s supervisor) stopWhenOrphaned(ctx context.Context, stop func()) {
	gone := func(dir string) bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	}
	for sleep(ctx, orphanCheck) {
		if gone(s.home.Dir) && gone(s.home.Codex) {
			stop()
		}
	}
}

const (
	// restartPause keeps a process that cannot start from spinning.
	restartPause = time.Second
	// A process is frozen after this many ticks with no sign of life. Ticks are
	// counted, and not time, so a machine that sleeps misses one at most.
	frozenAfter = 6
	tick        = 2 * time.Second
)

var errFrozen = errors.New("it had stopped answering")

// keepRunning calls run, and again for as long as it returns true and ctx lasts.
func keepRunning(ctx context.Context, run func() (again bool)) {
	for ctx.Err() == nil {
		began := time.Now() // the pause counts from the start, so a single crash is not made to wait
		if !run() {
			return
		}
		sleep(ctx, restartPause-time.Since(began))
	}
}

// runWatched runs cmd, which serves on address, and kills it if it freezes. When
// ctx ends, cmd is asked to stop.
func runWatched(ctx context.Context, cmd *exec.Cmd, address string) error {
	cmd.Cancel = func() error { return process.Terminate(cmd.Process) }
	cmd.WaitDelay = stopGrace
	if err := cmd.Start(); err != nil {
		return err
	}
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		if freezes(running, control.Port{Address: address}.Heartbeat) {
			end(errFrozen)
			_ = cmd.Process.Kill()
		}
	}()
	err := cmd.Wait()
	if errors.Is(context.Cause(running), errFrozen) {
		return errFrozen
	}
	return err
}

// freezes returns true once heartbeat has been silent for too long, or false when ctx ends.
func freezes(ctx context.Context, heartbeat func(ctx context.Context, alive func())) bool {
	var silent atomic.Int32
	go heartbeat(ctx, func() { silent.Store(0) })
	for sleep(ctx, tick) {
		if silent.Add(1) >= frozenAfter {
			return true
		}
	}
	return false
}
