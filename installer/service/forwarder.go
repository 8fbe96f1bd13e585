package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/process"
)

// holderCheck is how often the forwarder looks for the processes that it serves.
const holderCheck = time.Second

// handover is all that a forwarder knows. It arrives on standard input, so that
// the token is in no argument and the home may be deleted straight afterwards.
type handover struct {
	Home     home.Home     `json:"home"`
	Manifest home.Manifest `json:"manifest"`
	Holders  []int         `json:"holders"`
}

// command runs this program as the forwarder, or with --keep as what keeps it running.
func (h handover) command(ctx context.Context, flags ...string) *exec.Cmd {
	self, unknown := os.Executable()
	text, invalid := json.Marshal(h)
	cmd := exec.CommandContext(ctx, self, append([]string{"service", "forward"}, flags...)...)
	cmd.Stdin, cmd.Err = bytes.NewReader(text), errors.Join(cmd.Err, unknown, invalid)
	return cmd
}

// codexProcesses lists the user's Codex processes, but for those known to use another home.
func codexProcesses(codexHome string) (pids []int) {
	for _, p := range process.List() {
		// A release's program is named codex-x86_64-… or the like.
		if strings.HasPrefix(strings.ToLower(p.Name), "codex") && !usesOtherHome(p.ID, codexHome) {
			pids = append(pids, p.ID)
		}
	}
	return pids
}

func usesOtherHome(pid int, codexHome string) bool {
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if len(environ) == 0 {
		// Only Linux tells. There such a process is just starting or exiting, and holds no thread.
		return runtime.GOOS == "linux" && !errors.Is(err, fs.ErrPermission)
	}
	var theirs string
	for variable := range strings.SplitSeq(string(environ), "\x00") {
		switch name, value, _ := strings.Cut(variable, "="); {
		case value == "":
		case name == "CODEX_HOME":
			theirs = value
		case name == "HOME" && theirs == "":
			theirs = filepath.Join(value, ".codex")
		}
	}
	a, _ := os.Stat(theirs)
	b, err := os.Stat(codexHome)
	return filepath.IsAbs(theirs) && err == nil && !os.SameFile(a, b)
}

// Holders counts the Codex processes that may have read the proxy's URL. Those that
// the agent runs to ask Codex a question end with it, and do not count.
func (s Service) Holders(agent control.Status) int {
	return len(slices.DeleteFunc(codexProcesses(s.home.Codex), func(pid int) bool {
		return slices.Contains(process.Ancestors(pid), agent.PID)
	}))
}

// LeaveForwarder keeps the port working for the Codex processes that are running
// now, and returns how many there are. With none, it leaves nothing. Call it
// once Codex's config points upstream again and the agent has stopped.
func (s Service) LeaveForwarder(ctx context.Context) (int, error) {
	holders := codexProcesses(s.home.Codex)
	if len(holders) == 0 || s.answersAs(ctx, control.RoleForwarder) {
		return len(holders), nil
	}
	if other, err := s.port().Status(ctx); err == nil && !sameFolder(other.Home, s.home.Dir) {
		return 0, nil // this home is a copy, and the original's agent goes on serving them
	}
	if err := s.startForwarder(ctx, holders); err != nil {
		return 0, hint.With(fmt.Errorf("cannot leave a forwarder for open Codex threads: %w", err),
			"quit Codex and resume those threads")
	}
	return len(holders), nil
}

func (s Service) startForwarder(ctx context.Context, holders []int) error {
	exited, err := s.detach(handover{s.home, s.manifest, holders}.command(context.WithoutCancel(ctx), "--keep"))
	if err != nil {
		return err
	}
	ready := await(ctx, func(ctx context.Context) bool {
		return len(exited) > 0 || s.answersAs(ctx, control.RoleForwarder)
	})
	switch {
	case !ready:
		return errors.New("it does not answer")
	case len(exited) > 0:
		return <-exited // nil if those processes have ended meanwhile
	}
	return nil
}

// StopForwarder ends the forwarder, if there is one.
func (s Service) StopForwarder(ctx context.Context) error { return s.end(ctx, control.RoleForwarder) }

// KeepForwarder is the process that LeaveForwarder starts. It runs the forwarder,
// and again if that is killed, crashes or freezes.
func KeepForwarder(ctx context.Context, input io.Reader) error {
	h, err := readHandover(input)
	if err != nil {
		return err
	}
	keepRunning(ctx, func() bool {
		err = runWatched(ctx, h.command(ctx), h.Manifest.Address())
		const signalled, panicked = -1, 2
		exit, ok := errors.AsType[*exec.ExitError](err)
		return errors.Is(err, errFrozen) || ok && (exit.ExitCode() == signalled || exit.ExitCode() == panicked)
	})
	return err
}

func readHandover(input io.Reader) (h handover, err error) {
	if err := json.UnmarshalRead(input, &h); err != nil {
		return h, fmt.Errorf("reading the forwarder's instructions: %w", err)
	}
	return h, nil
}

// RunForwarder is the process that KeepForwarder starts. It runs forward until
// ctx ends or the last of the Codex processes named in input has exited.
func RunForwarder(ctx context.Context, input io.Reader, forward func(context.Context, home.Home, home.Manifest) error) error {
	h, err := readHandover(input)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for holders := h.Holders; len(holders) > 0 && sleep(ctx, holderCheck); {
			// Forgetting each as it ends keeps a reused process id from counting.
			holders = slices.DeleteFunc(holders, func(pid int) bool { return !alive(pid) })
		}
	}()
	return forward(ctx, h.Home, h.Manifest)
}
