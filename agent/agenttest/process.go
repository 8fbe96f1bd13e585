package agenttest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a program started on a [Machine].
type Process struct {
	Cmd            *exec.Cmd
	t              TB
	stdout, stderr lockedBuffer
	exited         chan struct{}
}

// Result is what a finished process left.
type Result struct {
	Stdout, Stderr string
	// ExitCode is -1 if a signal ended the process.
	ExitCode int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n[stdout]\n%s[stderr]\n%s", r.ExitCode, r.Stdout, r.Stderr)
}

// LinkJevctl puts jevctl on the machine's PATH. Running it through the machine
// does so too, and a test that never does is spared the build.
func (m *Machine) LinkJevctl() {
	m.t.Helper()
	if err := os.Symlink(Binary(m.t), m.bin("jevctl")); !errors.Is(err, fs.ErrExist) {
		check(m.t, err)
	}
}

// Command returns an unstarted command that runs in the machine's project.
func (m *Machine) Command(name string, args ...string) *exec.Cmd {
	m.t.Helper()
	if name == "jevctl" {
		m.LinkJevctl()
	}
	if name == "jevctl" || name == "codex" {
		name = m.bin(name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.Project, slices.Clip(m.Env)
	return cmd
}

// Start starts a [Machine.Command] and collects its output.
func (m *Machine) Start(cmd *exec.Cmd) *Process {
	m.t.Helper()
	p := &Process{Cmd: cmd, t: m.t, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	// A detached child may hold the pipes for as long as it lives.
	cmd.WaitDelay = 5 * time.Second
	check(m.t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	return p
}

// Run runs a program to its end, whatever its exit code.
func (m *Machine) Run(name string, args ...string) Result {
	m.t.Helper()
	return m.Start(m.Command(name, args...)).Wait()
}

// Jevctl runs jevctl, which must succeed.
func (m *Machine) Jevctl(args ...string) Result {
	m.t.Helper()
	return m.Start(m.Command("jevctl", args...)).Succeed()
}

// StartExec starts `codex exec args...`.
func (m *Machine) StartExec(args ...string) *Process {
	m.t.Helper()
	return m.Start(m.Command("codex", append([]string{"exec", "--skip-git-repo-check"}, args...)...))
}

// Exec runs `codex exec args...`, which must succeed. The last message is on stdout.
func (m *Machine) Exec(args ...string) Result {
	m.t.Helper()
	return m.StartExec(args...).Succeed()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("gave up waiting for %s\n%s", p, p.Stderr())
	}
	return Result{p.stdout.String(), p.Stderr(), p.Cmd.ProcessState.ExitCode()}
}

// Succeed waits for the process, and fails the test unless it exits with 0.
func (p *Process) Succeed() Result {
	p.t.Helper()
	result := p.Wait()
	if result.ExitCode != 0 {
		p.t.Fatalf("%s: %s", p, result)
	}
	return result
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() Result {
	p.t.Helper()
	_ = p.Cmd.Process.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.Cmd.Process.Kill()
	return p.Wait()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

func (p *Process) String() string { return strings.Join(p.Cmd.Args, " ") }

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
