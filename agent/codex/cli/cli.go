// Package cli runs the user's Codex: its one-shot commands and its app-server.
//
// Every process ends with the context that started it, and what is read from
// one is bounded. The package knows Codex's command line and nothing of jevctl.
package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/match"
)

const (
	// maxOutput bounds a command's stdout and one app-server message. The
	// catalogue, the largest of them, is about a megabyte.
	maxOutput = 64 << 20
	// stopGrace is how long Codex gets to exit by itself before it is killed.
	stopGrace = 3 * time.Second
)

// ErrNotFound is why a [Codex] with no Path cannot start.
var ErrNotFound = errors.New("no Codex program was found")

// Codex says how to run one installation of the Codex CLI.
type Codex struct {
	// Path is the program. A bare name is looked up in this process's PATH.
	Path string
	// SearchPath, if set, is the child's PATH. npm's launcher needs it to find
	// node, which a service's stock PATH may lack.
	SearchPath string
	// Home, if set, is the child's CODEX_HOME.
	Home string
	// Env is the rest of the child's environment. Nil means this process's.
	Env []string
}

// Command returns an unstarted `codex args...` that ends with ctx.
func (c Codex) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, args...)
	if c.Path == "" {
		cmd.Err = ErrNotFound
	}
	cmd.Env = c.Env
	// Codex hands its environment to the commands that a model writes.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TYPESAFE_API_KEY=") })
	if c.SearchPath != "" {
		cmd.Env = append(cmd.Env, "PATH="+c.SearchPath)
	}
	if c.Home != "" {
		cmd.Env = append(cmd.Env, "CODEX_HOME="+c.Home)
	}
	// npm's launcher passes SIGTERM on to the real program, whereas a kill
	// would leave that running.
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) == nil {
			return nil
		}
		return cmd.Process.Kill()
	}
	cmd.WaitDelay = stopGrace
	return cmd
}

// Output runs `codex args...` and returns its stdout. A failure is an [*Error].
func (c Codex) Output(ctx context.Context, args ...string) ([]byte, error) {
	// Not in our own folder, which may be a project: a version manager obeys the files there.
	return c.run(ctx, filepath.VolumeName(c.Path)+string(filepath.Separator), "", args...)
}

// Version returns the installed version, such as "0.177.4".
func (c Codex) Version(ctx context.Context) (string, error) {
	out, err := c.aboutItself(ctx, "--version")
	if err != nil {
		return "", err
	}
	version, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "codex-cli ")
	if !ok {
		return "", fmt.Errorf("%s is not the Codex CLI: --version printed %.60q", c.Path, out)
	}
	return version, nil
}

// Catalogue returns the models built into Codex. It needs neither a login nor the network.
func (c Codex) Catalogue(ctx context.Context) (codex.Catalogue, error) {
	out, err := c.aboutItself(ctx, "debug", "models", "--bundled")
	if err != nil {
		return nil, err
	}
	return codex.ReadCatalogue(out)
}

// aboutItself is Output in a home that does not exist. Codex leaves files in any
// other whenever it starts, and needs none to tell what is built into it.
func (c Codex) aboutItself(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c.Home = filepath.Join(os.TempDir(), "jevctl"+rand.Text())
	defer os.RemoveAll(c.Home) // a wrapper script may have made it
	return c.Output(ctx, args...)
}

// Error is a Codex process that could not start or did not succeed.
type Error struct {
	// Command is the subcommand, such as "exec".
	Command string
	// Err is the cause: an [*exec.ExitError], the context's error, or why the
	// process could not start.
	Err error
	// Stderr is the end of what Codex printed. It may quote prompts and paths,
	// so it is for the user's eyes, not for records or logs; Error omits it.
	Stderr string
}

func (e *Error) Error() string { return fmt.Sprintf("codex %s: %v", e.Command, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

func (c Codex) run(ctx context.Context, dir, stdin string, args ...string) ([]byte, error) {
	cmd, stdout, stderr := c.Command(ctx, args...), &bounded.Buffer{Head: maxOutput, StopWhenFull: true}, newStderr()
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, strings.NewReader(stdin), stdout, stderr
	// A daemon or a hook's child may keep the pipes open after a clean exit.
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return stdout.Bytes(), &Error{Command: args[0], Err: cmp.Or(ctx.Err(), err), Stderr: withoutToken(stderr.String())}
	}
	return stdout.Bytes(), nil
}

// withoutToken makes an error of Codex's fit to show. Codex quotes the URL that it called,
// and on our proxy the first step of the path is the token.
func withoutToken(text string) string {
	return match.Regexp(`(127\.0\.0\.1:\d+/|jevctl-)[\w-]{26,}`).ReplaceAllString(strings.TrimSpace(text), "$1…")
}

// newStderr keeps the end of what Codex prints, which is where it says why it failed.
func newStderr() *bounded.Buffer { return &bounded.Buffer{Tail: 4 << 10} }
