// Package service keeps the agent running as the user: under systemd or
// launchd, from a logon task on Windows, or under a supervisor of our own where
// there is no service manager.
//
// Codex waits for ever on a dead port, so a crashed agent is restarted at once
// and a stopped one leaves a forwarder for the threads that are open. Whether
// the agent runs is always asked of the agent itself, every operation can be
// repeated, and no unit file holds a secret.
package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
)

// Kind says what keeps the agent running. The manifest records it.
type Kind string

// The kinds.
const (
	None       Kind = ""
	Systemd    Kind = "systemd"
	Launchd    Kind = "launchd"
	LogonTask  Kind = "logon-task"
	Supervisor Kind = "supervisor"
)

// Describe names the kind for a person.
func (k Kind) Describe() string {
	return cmp.Or(map[Kind]string{
		None:       "no service",
		Systemd:    "a systemd user service",
		Launchd:    "a launchd agent",
		LogonTask:  "a logon task",
		Supervisor: "jevctl's own supervisor",
	}[k], string(k))
}

// manager is one way of keeping the agent running.
type manager interface {
	// reachable reports whether the manager answers, and serves this $HOME.
	reachable(ctx context.Context) bool
	files() []File
	// install brings the files up to date and has the agent start at login.
	install(ctx context.Context) error
	// active reports whether the manager is running the agent, or trying to.
	active(ctx context.Context) bool
	start(ctx context.Context) error
	restart(ctx context.Context) error
	// stop ends the agent, and keeps it from starting at the next login.
	stop(ctx context.Context) error
}

// Service is the agent of one jevctl home.
type Service struct {
	home     home.Home
	manifest home.Manifest
}

// New returns the service that m describes. Uninstall works with an empty m too.
func New(h home.Home, m home.Manifest) Service { return Service{h, m} }

// Detect returns the best kind for this session. A manager that serves another
// $HOME does not count, so a throwaway home never reaches the real one.
func Detect(ctx context.Context, h home.Home) Kind {
	if kind, m := (Service{home: h}).native(); m.reachable(ctx) {
		return kind
	}
	return Supervisor
}

// native is this operating system's own manager.
func (s Service) native() (Kind, manager) {
	switch system() {
	case "darwin":
		return Launchd, launchd{s}
	case "windows":
		return LogonTask, logonTask{supervisor{s}}
	}
	return Systemd, systemd{s}
}

// Kind is what the manifest says keeps the agent running.
func (s Service) Kind() Kind { return Kind(s.manifest.Service) }

func (s Service) manager() manager {
	if kind, m := s.native(); kind == s.Kind() {
		return m
	}
	return supervisor{s}
}

// name tells the services of several homes apart.
func (s Service) name() string {
	if s.home.Dir == inUserHome(".codex", "jevctl") {
		return "jevctl"
	}
	return s.uniqueName()
}

func (s Service) uniqueName() string {
	sum := sha256.Sum256([]byte(s.home.Dir))
	return fmt.Sprintf("jevctl-%x", sum[:4])
}

func inUserHome(names ...string) string {
	dir, _ := os.UserHomeDir() // without one, no manager is reachable
	return filepath.Join(dir, filepath.Join(names...))
}

// Files returns what Start writes and Uninstall removes.
func (s Service) Files() []File { return s.manager().files() }

// Find is Status for the service that the home's manifest describes.
func Find(ctx context.Context, h home.Home) (control.Status, error) {
	m, _ := h.ReadManifest() // without one, only the socket is asked
	return New(h, m).Status(ctx)
}

// Status asks this home's agent or forwarder about itself: on its socket, or on its
// port if the home had no room for a socket. If there is none the error is
// control.ErrNotRunning, and also control.ErrPortTaken if a stranger has its port.
func (s Service) Status(ctx context.Context) (control.Status, error) {
	status, silence := control.Client{Socket: s.home.Socket()}.Status(ctx)
	if !errors.Is(silence, control.ErrNotRunning) || s.manifest.Port == 0 {
		return status, silence
	}
	status, err := s.port().Status(ctx)
	if err == nil && sameFolder(status.Home, s.home.Dir) { // a copy of a home has the original's port and token
		return status, nil
	}
	// An agent that is slow, starting or stopping gives no proof either.
	if !errors.Is(err, control.ErrPortTaken) || portFree(s.manifest.Address()) ||
		home.Locked(s.home.AgentLock()) || s.systemdHoldsPort(context.WithoutCancel(ctx)) {
		return control.Status{}, silence
	}
	return control.Status{}, hint.With(fmt.Errorf("%w, and %w", control.ErrNotRunning, err), "%s", hint.Next(err))
}

func (s Service) port() control.Port {
	return control.Port{Address: s.manifest.Address(), Token: s.manifest.Token}
}

func sameFolder(a, b string) bool {
	a, _ = realpath.Resolve(a)
	b, _ = realpath.Resolve(b)
	return a == b
}

// CanUsePort reports whether the port is free or in our hands: a process of ours
// serves it, however slowly, or systemd keeps it for one.
func (s Service) CanUsePort(ctx context.Context) bool {
	if portFree(s.manifest.Address()) {
		return true
	}
	status, err := s.Status(ctx)
	return err == nil && status.Port == s.manifest.Port || errors.Is(err, os.ErrDeadlineExceeded) || s.systemdHoldsPort(ctx)
}

func (s Service) systemdHoldsPort(ctx context.Context) bool {
	d, ok := s.manager().(systemd)
	return ok && d.reachable(ctx) && d.active(ctx)
}

func portFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// Start installs or repairs the service, takes over from a forwarder or a
// foreground agent, and returns once the agent answers. The binary and the
// manifest must be in the home.
func (s Service) Start(ctx context.Context) error {
	if s.Kind() == None && s.answersAs(ctx, control.RoleAgent) {
		return nil // the user runs it
	}
	return s.launch(ctx, manager.start)
}

// Restart is Start with a new process, for a new binary or manifest. Killed between the
// stop and the start it would leave Codex with a dead port, so another process stands by.
func (s Service) Restart(ctx context.Context) error {
	standby := exec.Command(s.home.Binary(), "service", "standby")
	// This process's end of the pipe closes however it dies.
	if pipe, err := standby.StdinPipe(); err == nil {
		defer pipe.Close()
		if exited, err := s.detach(standby); err == nil { // otherwise launch finds what is wrong with the program
			defer func() { _ = standby.Process.Kill(); <-exited }() //nolint:errcheck // it was killed
		}
	}
	return s.launch(ctx, manager.restart)
}

// StandBy is the process that Restart starts. If input ends, it finishes the restart.
func (s Service) StandBy(ctx context.Context, input io.Reader) error {
	if _, err := io.Copy(io.Discard, input); err != nil || s.manifest.Stopped {
		return err
	}
	return s.launch(ctx, manager.restart)
}

func (s Service) launch(ctx context.Context, whenActive func(manager, context.Context) error) error {
	if s.Kind() == None {
		return hint.With(errors.New("jevctl was installed without a service"),
			"run `jevctl agent run` in a terminal, or add the service with `jevctl install --apply`")
	}
	program, err := os.Stat(s.home.Binary())
	if err != nil {
		return hint.With(fmt.Errorf("the service's program is missing: %w", err), "run `jevctl install --apply`")
	}
	if program.Mode()&0o100 == 0 {
		_ = os.Chmod(s.home.Binary(), 0o700) // as after a restore from a backup that keeps no modes
	}
	// Codex threads that open together all find the agent dead together.
	turn := flock.New(s.home.Path("service.lock"))
	defer turn.Close()
	// A home in which the lock cannot be made is no reason to leave Codex with a dead port.
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil && ctx.Err() != nil {
		return hint.With(fmt.Errorf("cannot lock %s: %w", turn.Path(), err), "run `jevctl service start`")
	}
	m := s.manager()
	if !m.reachable(ctx) {
		return s.unreachable("run this from a normal login, or run `jevctl install --apply` here")
	}
	if err := m.install(ctx); err != nil {
		return err
	}
	begin := whenActive
	if !m.active(ctx) {
		if err := s.clearPort(ctx); err != nil {
			return err
		}
		begin = manager.start
	}
	if err := begin(m, ctx); err != nil {
		return err
	}
	if !await(ctx, func(ctx context.Context) bool { return s.answersAs(ctx, control.RoleAgent) }) {
		return hint.With(errors.New("the agent does not answer"+s.lastWords()),
			"see `jevctl service logs`, then run `jevctl service restart`; `jevctl service stop` points Codex back upstream")
	}
	return nil
}

func (s Service) unreachable(next string) error {
	return hint.With(fmt.Errorf("the agent is %s, whose manager does not answer in this session", s.Kind().Describe()), "%s", next)
}

// clearPort ends any process of ours that the manager does not know of.
func (s Service) clearPort(ctx context.Context) error {
	if err := (supervisor{s}).stop(ctx); err != nil {
		return err
	}
	if err := s.end(ctx, control.RoleAgent, control.RoleForwarder); err != nil {
		return err
	}
	// A child that the last agent was just starting holds the port until its exec.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !await(ctx, func(context.Context) bool { return portFree(s.manifest.Address()) }) {
		return hint.With(fmt.Errorf("the agent's port is not free: another program listens on %s", s.manifest.Address()),
			"end that program, or move to a free port with `jevctl install --apply`")
	}
	return nil
}

func (s Service) answersAs(ctx context.Context, role control.Role) bool {
	status, err := s.Status(ctx)
	return err == nil && status.Role == role
}

// Stop ends the agent, a foreground one too, and keeps it from starting at
// login. It leaves a forwarder alone.
func (s Service) Stop(ctx context.Context) error {
	if err := s.CanStop(ctx); err != nil {
		return err
	}
	// What is on disk decides, since the manifest may be damaged or out of date.
	if _, m := s.native(); exists(m.files()...) && m.reachable(ctx) {
		if err := m.stop(ctx); err != nil {
			return err
		}
	}
	if err := (supervisor{s}).stop(ctx); err != nil {
		return err
	}
	return s.end(ctx, control.RoleAgent)
}

// CanStop returns an error if the agent is run by a manager that this session
// cannot reach, as under su or cron. That manager would only start another.
func (s Service) CanStop(ctx context.Context) error {
	if kind, m := s.native(); s.Kind() == kind && exists(m.files()...) && !m.reachable(ctx) && s.answersAs(ctx, control.RoleAgent) {
		return s.unreachable("run this from a normal login")
	}
	return nil
}

// Uninstall stops the agent and removes the service's files, even if it could
// not be stopped.
func (s Service) Uninstall(ctx context.Context) error {
	err := s.Stop(ctx)
	_, m := s.native()
	if !exists(m.files()...) {
		return err
	}
	for _, file := range m.files() {
		err = errors.Join(err, remove(file.Path))
	}
	if d, ok := m.(systemd); ok {
		err = errors.Join(err, d.forget(ctx))
	}
	return err
}

// Revive starts the agent, unless it is running or was stopped, within ctx. When all
// is well it costs one exchange on the socket. Its error names the repair.
func Revive(ctx context.Context, h home.Home) error {
	m, unusable := h.ReadManifest()
	s := New(h, m)
	switch status, err := s.Status(ctx); {
	case status.Role == control.RoleAgent:
		return nil
	case errors.Is(err, control.ErrPortTaken), errors.Is(err, os.ErrDeadlineExceeded):
		return err // a frozen agent is about to be replaced by its service
	case errors.Is(unusable, home.ErrNotInstalled) || m.Stopped:
		return nil
	case unusable != nil:
		return unusable
	}
	if err := s.Start(ctx); err != nil {
		return fmt.Errorf("the agent is not running, so Codex cannot reach its model: %w", err)
	}
	return nil
}
