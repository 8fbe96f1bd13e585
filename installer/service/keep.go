package service

import (
	"context"
	"errors"
	"os/exec"
	"sync/atomic"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/util/process"
)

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
