package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex/cli"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/realpath"
	"jevctl/hook/verify/testlog"
	"jevctl/hook/verify/view"
)

// Sandbox runs checks under `codex sandbox`.
type Sandbox struct {
	Codex  cli.Codex
	Rights cli.Rights
	// Cache is a folder for build caches and temporary files: the one place where
	// a check may write beyond Rights. Nothing outside a sandbox may trust its content.
	Cache string

	// view, if set, is where the checks run.
	view *view.View
}

// Run runs a shell command in dir, with any further "NAME=value" variables, until it or ctx ends.
// Without the host's network it has a loopback of its own, where Codex can give it one.
func (s Sandbox) Run(ctx context.Context, dir, command string, env ...string) Check {
	if hostNetwork, err := os.Readlink("/proc/self/ns/net"); err == nil && !s.Rights.Online() {
		if check := s.run(ctx, s.Rights.OwnLoopback(), hostNetwork, dir, command, env); check.Status != Refused {
			return check
		}
	}
	return s.run(ctx, s.Rights, "", dir, command, env)
}

// run refuses to run the command in the network namespace avoid.
func (s Sandbox) run(ctx context.Context, rights cli.Rights, avoid, dir, command string, env []string) Check {
	check := Check{Command: command, Dir: ".", Status: Refused}
	// Each is a root of its own, so that no check can replace one with a link.
	builds, temp, cwd := filepath.Join(s.Cache, "builds"), filepath.Join(s.Cache, "tmp"), dir
	if s.view != nil {
		temp, cwd = filepath.Join(s.view.Dir, "tmp"), s.view.Root // dir may not exist before the task
	}
	if err := errors.Join(os.MkdirAll(builds, 0o700), os.MkdirAll(temp, 0o700)); err != nil {
		check.Output = err.Error()
		return check
	}
	defer emptyTemp(temp)

	// The marker tells the command's failure from the sandbox's, which share exit codes.
	marker := rand.Text()
	cmd := s.Codex.Sandboxed(ctx, rights.Writing(builds, temp), cwd, shell(marker, avoid, dir, command, append([]string{
		"PATH=" + s.searchPath(),
		"TMPDIR=" + temp, "TMP=" + temp, "TEMP=" + temp,
		"XDG_CACHE_HOME=" + s.cacheHome(builds),
		"GOCACHE=" + filepath.Join(builds, "go"),
		"GOLANGCI_LINT_CACHE=" + filepath.Join(builds, "golangci-lint"),
		"npm_config_cache=" + filepath.Join(builds, "npm"),
		"UV_CACHE_DIR=" + filepath.Join(builds, "uv"),
		"CCACHE_DIR=" + filepath.Join(builds, "ccache"),
		"npm_config_update_notifier=false", "PYTHONDONTWRITEBYTECODE=1",
		"CI=true", "NO_COLOR=1", // no watch mode, no prompts, no escape codes
	}, env...))...)
	// Codex starts unsandboxed, perhaps through a version manager that obeys files in its folder.
	cmd.Dir = s.Cache
	output := &bounded.Buffer{Head: 8 << 20, Tail: 8 << 20}
	cmd.Stdout, cmd.Stderr = output, output
	err := tether(cmd)
	if err == nil {
		if s.view != nil {
			s.view.Wrap(cmd)
		}
		err = cmd.Run()
	}

	text := testlog.Plain(strings.ToValidUTF8(output.String(), "\uFFFD"))
	_, own, started := strings.Cut(text, marker)
	if started {
		text = own
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case started && (err == nil || errors.Is(err, exec.ErrWaitDelay)):
		check.Status = Passed
	case ctx.Err() != nil:
		check.Status = TimedOut
	case started && exited && (exit.ExitCode() == 126 || exit.ExitCode() == 127 || exit.ExitCode() == 9009): // a shell's, and cmd's
		check.Status = MissingTool
	case started && exited:
		check.Status = Failed
	case err != nil && !exited:
		check.Status, text = MissingTool, "cannot start codex: "+err.Error()
	}
	if !output.Cut() && (check.Status == Passed || check.Status == Failed) {
		check.log = testlog.Read(text)
	}
	check.Output = clip(strings.TrimSpace(text), 8<<10)
	return check
}

// searchPath is our PATH, with any folder of the project, such as an active .venv's, in the view.
func (s Sandbox) searchPath() string {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for i := 0; s.view != nil && i < len(folders); i++ {
		folders[i] = s.view.Relocate(folders[i])
	}
	return strings.Join(folders, string(os.PathListSeparator))
}

// cacheHome returns a cache folder that a check can write, since a tool that has none may
// give up unnoticed. That is the user's own if the view has made it private.
func (s Sandbox) cacheHome(builds string) string {
	user, _ := os.UserCacheDir()
	if resolved, _ := realpath.Resolve(user); s.view != nil && slices.Contains(s.view.Writable(), resolved) {
		return user
	}
	// A check cannot download these again.
	if root, err := os.OpenRoot(builds); err == nil {
		defer root.Close()
		for _, name := range []string{"ms-playwright", "Cypress", "node", "deno", "pypoetry", "pre-commit", "huggingface", "torch"} {
			if _, err := os.Stat(filepath.Join(user, name)); err == nil {
				_ = root.Symlink(filepath.Join(user, name), name) // it is there from an earlier run, or not allowed
			}
		}
	}
	return builds
}

// emptyTemp leaves only the caches that tools keep among temporary files.
func emptyTemp(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, "jest") && name != "node-compile-cache" {
			discard(filepath.Join(dir, name))
		}
	}
}
