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
)

// Status is how a check ended.
type Status string

// The statuses. The last three mean that the check could not run.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	FailedBefore Status = "failed_before" // it fails without the task's changes too
	MissingTool  Status = "missing_tool"
	Refused      Status = "sandbox_refusal"
	TimedOut     Status = "timeout"
)

// A Check is one run of a shell command.
type Check struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	// Dir is relative to the root of the work tree.
	Dir    string `json:"dir"`
	Status Status `json:"status"`
	// Output is the start and the end of what it printed.
	Output string `json:"output"`

	env []string
}

func (c Check) String() string {
	if c.Dir == "." {
		return c.Command
	}
	return c.Command + " (in " + c.Dir + ")"
}

// Sandbox runs checks under `codex sandbox`.
type Sandbox struct {
	Codex  cli.Codex
	Rights cli.Rights
	// Cache is a folder for build caches and temporary files: the one place where
	// a check may write beyond Rights. Nothing outside a sandbox may trust its content.
	Cache string
}

func (s Sandbox) builds() string { return filepath.Join(s.Cache, "builds") }

// Run runs a shell command in dir, with any further "NAME=value" variables, until it or ctx ends.
func (s Sandbox) Run(ctx context.Context, dir, command string, env ...string) Check {
	check := Check{Command: command, Dir: ".", Status: Refused}
	// Each is a root of its own, so that no check can replace one with a link.
	builds := s.builds()
	err := os.MkdirAll(builds, 0o700)
	var temp string
	if err == nil {
		temp, err = os.MkdirTemp(s.Cache, tempPrefix)
	}
	if err != nil {
		check.Output = err.Error()
		return check
	}
	defer discard(temp)

	// The marker tells the command's failure from the sandbox's, which share exit codes.
	marker := rand.Text()
	cmd := s.Codex.Sandboxed(ctx, s.Rights.Writing(builds, temp), dir, shell(marker, command, append([]string{
		"PATH=" + os.Getenv("PATH"),
		"TMPDIR=" + temp, "TMP=" + temp, "TEMP=" + temp,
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
	output := newOutput()
	cmd.Stdout, cmd.Stderr = output, output
	if err = tether(cmd); err == nil {
		err = cmd.Run()
	}

	text := strings.ToValidUTF8(output.String(), "\uFFFD")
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
	case started && exited:
		check.Status = classify(exit.ExitCode(), text)
	case err != nil && !exited:
		check.Status, text = MissingTool, "cannot start codex: "+err.Error()
	}
	check.Output = clip(strings.TrimSpace(text), 8<<10)
	return check
}

// classify tells a check that failed from one that never had its chance. A wrong
// guess here leaves a task unverified; it cannot make it pass.
func classify(exitCode int, output string) Status {
	mentions := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
	}
	switch {
	case exitCode == 126 || exitCode == 127, mentions(
		"] Error 127", "executable file not found", "No module named pytest",
		"is not recognized as an internal or external command"):
		return MissingTool
	case mentions(
		"ead-only file system", "peration not permitted", "EROFS", "EPERM",
		"etwork is unreachable", "ENETUNREACH", "EAI_AGAIN", "ould not resolve host", "failure in name resolution"):
		return Refused
	}
	return Failed
}
