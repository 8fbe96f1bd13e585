package verify

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"jevctl/agent/store/record"
	"jevctl/hook/verify/testlog"
	"jevctl/hook/verify/view"
)

// Status is what a check says of a task.
type Status string

// The statuses. All but the first three leave it unknown whether the task broke anything.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"         // the task broke it, or one of its tests
	FailedBefore Status = "failed_before"  // each test that fails also fails without the task's changes
	Incomparable Status = "not_comparable" // its runs with and without them cannot show that nothing new broke
	Flaky        Status = "flaky"          // a second run did not fail in the same way
	Forbidden    Status = "forbidden"
	MissingTool  Status = "missing_tool"
	Refused      Status = "sandbox_refusal"
	TimedOut     Status = "timeout"
)

// A Check is a shell command, and what came of running it.
type Check struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	// Dir is relative to the root of the work tree.
	Dir    string `json:"dir"`
	Status Status `json:"status"`
	// NewFailures are the tests that the task broke, and OldFailures those that fail without it too.
	NewFailures []string `json:"new_failures,omitzero"`
	OldFailures []string `json:"old_failures,omitzero"`
	// Output is the start and the end of what it printed, and OutputBefore the same without the task's changes.
	Output       string `json:"output"`
	OutputBefore string `json:"output_before,omitzero"`

	// python marks a detected check of Python code.
	python bool
	// spellings are the ways in which a rule might name a detected check. A configured one has none.
	spellings []string
	log       testlog.Log
}

func (c Check) String() string {
	if c.Dir == "." {
		return c.Command
	}
	return c.Command + " (in " + c.Dir + ")"
}

func (c Check) same(other Check) bool { return c.Command == other.Command && c.Dir == other.Dir }

func (c Check) detected() bool { return c.spellings != nil }

func anyIs(checks []Check, statuses ...Status) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return slices.Contains(statuses, c.Status) })
}

// undecided says why some check could not tell whether the task broke anything, if one could not.
func undecided(checks []Check) record.Unverified {
	reasons := map[Status]record.Unverified{
		Incomparable: record.UnverifiedFailedBefore, Flaky: record.UnverifiedFlaky, Forbidden: record.UnverifiedForbidden,
		MissingTool: record.UnverifiedMissingTool, Refused: record.UnverifiedSandboxRefusal, TimedOut: record.UnverifiedTimeout,
	}
	for _, check := range checks {
		if reason, ok := reasons[check.Status]; ok {
			return reason
		}
	}
	return ""
}

// runChecks runs the checks on the work tree as the task left it, and compares those
// that fail with a run on the same tree less the worker's changes.
func (v *verification) runChecks(ctx context.Context) (err error) {
	if v.files, err = v.Store.Files(ctx, v.after); err != nil {
		return err
	}
	v.Checks = v.plan()
	for i := range v.Checks {
		v.Checks[i].ID = fmt.Sprintf("check-%d", i+1)
	}
	if v.obeyRules(ctx); !anyIs(v.Checks, "") {
		return nil
	}
	cache, err := cacheOf(v.Home, v.Store.Repo)
	if err != nil {
		return err
	}
	private, err := view.Open(cache, v.Store.Repo.Root)
	if err != nil {
		return err
	}
	defer private.Close()
	if !v.copyOnly {
		private.Overlay(v.foldersThatChecksWrite())
	}
	v.sandbox = Sandbox{Codex: v.codex, Rights: v.Rights.ReadOnly().Writing(private.Writable()...), Cache: cache, view: private}
	if v.Checks, err = v.runAll(ctx, v.Settings.Verify.Timeout.Duration, nil, func(c Check) bool { return c.Status == "" }); err != nil {
		return err
	}
	return v.compare(ctx)
}

// foldersThatChecksWrite lists those outside the project. A worktree often borrows a node_modules,
// by a link or from a folder above it, and Vite does not start unless it can write there.
func (v *verification) foldersThatChecksWrite() []string {
	userCache, _ := os.UserCacheDir()
	folders := append(v.Rights.WritableFolders(), v.Store.Repo.CommonDir(), "/tmp", userCache)
	for dir := v.Store.Repo.Root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, "node_modules"))
	}
	return folders
}

// runAll runs the wanted checks on a fresh view with those edits, within a time limit.
// A configured check may need what an earlier one built, so those before a wanted one run too.
func (v *verification) runAll(ctx context.Context, limit time.Duration, edits view.Edits, wanted func(Check) bool) ([]Check, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	private, checks := v.sandbox.view, slices.Clone(v.Checks)
	if !slices.ContainsFunc(checks, wanted) {
		return checks, nil
	}
	if err := private.Reset(ctx, v.withRustTouched(edits)); err != nil {
		return nil, fmt.Errorf("make a private view of the project: %w", err)
	}
	for i, check := range v.Checks {
		if !wanted(check) && (check.detected() || !slices.ContainsFunc(v.Checks[i:], wanted)) {
			continue
		}
		sandbox, here, dir := v.sandbox, v.project(check.Dir), filepath.Join(private.Root, check.Dir)
		sandbox.Rights = sandbox.Rights.Denying(private.Originals(edits)...)
		if check.detected() {
			sandbox.Rights = sandbox.Rights.Offline()
		}
		var env []string
		// In a copy, this comes ahead of an editable install, which leads to the project.
		if check.python || !private.InPlace() && !check.detected() && here.has("pyproject.toml", "setup.py") {
			env = append(env, here.pythonPath())
		}
		if check.Command == cargoTest {
			target := filepath.Join(dir, "target")
			if !v.usesOwnTarget(check) {
				target = filepath.Join(private.Dir, "cargo")
				if err := os.MkdirAll(target, 0o700); err != nil {
					return nil, err
				}
				sandbox.Rights = sandbox.Rights.Writing(target)
			}
			env = append(env, "CARGO_TARGET_DIR="+target)
		}
		run := sandbox.Run(ctx, dir, check.Command, env...)
		checks[i].Status, checks[i].Output, checks[i].log = run.Status, run.Output, run.log
	}
	return checks, nil
}

// usesOwnTarget reports whether Cargo can start from what the user has built, under the overlay.
func (v *verification) usesOwnTarget(check Check) bool {
	return v.sandbox.view.InPlace() && (check.Command != cargoTest || v.project(check.Dir).has("target/debug"))
}

// withRustTouched makes every Rust source new when Cargo builds in a folder that we keep. Cargo goes
// by times, and would take what it built from another state or worktree for this one's.
func (v *verification) withRustTouched(edits view.Edits) view.Edits {
	all, top := view.Edits{}, v.project(".")
	if slices.ContainsFunc(v.Checks, func(c Check) bool { return !v.usesOwnTarget(c) }) {
		for _, file := range v.files {
			if path.Ext(file) == ".rs" && !hasStep(file, "vendor") && top.has(file) {
				all[file] = top.path(file)
			}
		}
	}
	maps.Copy(all, edits)
	return all
}
