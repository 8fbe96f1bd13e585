package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
)

const (
	// restartPause keeps an agent that cannot start from spinning.
	restartPause = time.Second
	// orphanCheck is how often the supervisor makes sure that it is still wanted.
	orphanCheck = 5 * time.Second
)

// supervisor stands in for a service manager. Nothing starts it at login: the
// SessionStart hook does, when Codex next runs.
type supervisor struct{ Service }

// lock is held for as long as a supervisor runs, so its pid file is never
// believed after a crash or a reboot.
func (s supervisor) lock() *flock.Flock { return flock.New(s.home.Path("supervisor.lock")) }
func (s supervisor) pidFile() string    { return s.home.Path("supervisor.pid") }

func (supervisor) reachable(context.Context) bool  { return true }
func (supervisor) files() []File                   { return nil }
func (supervisor) install(context.Context) error   { return nil }
func (supervisor) uninstall(context.Context) error { return nil }

func (s supervisor) active(context.Context) bool {
	probe := flock.New(s.lock().Path(), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

func (s supervisor) start(ctx context.Context) error {
	if s.active(ctx) {
		return nil
	}
	if err := remove(s.pidFile()); err != nil {
		return err
	}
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

func (s supervisor) stop(ctx context.Context) error {
	var pid int
	known := await(ctx, func(ctx context.Context) bool {
		text, _ := os.ReadFile(s.pidFile()) // it is written just after the lock is taken
		if pid, _ = strconv.Atoi(string(text)); !s.active(ctx) {
			pid = 0
			return true
		}
		return pid > 0
	})
	if !known {
		return fmt.Errorf("a supervisor holds %s, but has not written its process id", s.lock().Path())
	}
	if pid == 0 {
		return nil
	}
	// It needs the whole grace period for an agent that hangs.
	if err := endProcess(ctx, pid, stopGrace+2*time.Second); err != nil {
		return err
	}
	return s.end(ctx, control.RoleAgent) // left behind if the supervisor had to be killed
}

// StartSupervisor starts a detached supervisor, unless the home has one.
func StartSupervisor(ctx context.Context, h home.Home) error {
	return supervisor{Service{home: h}}.start(ctx)
}

// Supervise runs the agent, and again whenever it exits, until ctx ends. It
// returns at once if the home already has a supervisor.
func Supervise(ctx context.Context, h home.Home) error {
	s := supervisor{Service{home: h}}
	lock := s.lock()
	defer lock.Close()
	// Someone who only asks whether a supervisor is active holds the lock for a moment.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if held, err := lock.TryLockContext(brief, pollInterval); !held {
		if brief.Err() != nil {
			return nil
		}
		return err
	}
	if err := home.WriteFile(s.pidFile(), []byte(strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}
	defer os.Remove(s.pidFile())

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.stopWhenOrphaned(ctx, stop)
	for ctx.Err() == nil {
		pause := time.After(restartPause) // counted from the start, so a single crash is not made to wait
		s.runAgent(ctx)
		select {
		case <-ctx.Done():
		case <-pause:
		}
	}
	return nil
}

func (s supervisor) runAgent(ctx context.Context) {
	agent := exec.CommandContext(ctx, s.home.Binary(), agentArguments()...)
	agent.Cancel = func() error { return terminate(agent.Process) }
	agent.WaitDelay = stopGrace
	log, err := s.openCrashLog()
	if err == nil { // a full disk must not keep the agent from running
		defer log.Close()
		agent.Stderr = log
	}
	if err := agent.Run(); ctx.Err() == nil && log != nil {
		if err == nil {
			err = errors.New("it was told to stop")
		}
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
	for tick := time.Tick(orphanCheck); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if gone(s.home.Dir) && gone(s.home.Codex) {
				stop()
			}
		}
	}
}
