package verify

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/hook/verify/view"
)

// plan returns the checks for a change. Without configured ones it detects them, but a
// folder's own table still has the last word on what runs there.
func (j Job) plan(changed, files []string) (checks []Check) {
	root := j.Store.Repo.Root
	if checks = Configured(j.Settings.Verify, root, j.Dir); checks != nil {
		return checks
	}
	tables := tablesFor(j.Settings.Verify, root)
	settled := func(file string) bool {
		own, ok := tables.checks(file)
		if tables.mode(file) == config.ModeOff && tables.mode(fromRoot(root, j.Dir)) != config.ModeOff {
			return true
		}
		for _, check := range own {
			checks = addCheck(checks, check)
		}
		return ok
	}
	for _, check := range detect(tree{root: root}, slices.DeleteFunc(changed, settled), files) {
		if !settled(check.Dir) {
			checks = append(checks, check)
		}
	}
	return checks
}

// A runner runs one verification's checks in a view of the project.
type runner struct {
	Job
	work
	sandbox Sandbox
	checks  []Check
	// files lists the work tree.
	files []string
}

// runChecks runs the checks on the work tree as the task left it, and compares those
// that fail with a run on the same tree less the worker's changes.
func (j Job) runChecks(ctx context.Context, codex cli.Codex, w work) ([]Check, error) {
	files, err := j.Store.Files(ctx, w.after)
	if err != nil {
		return nil, err
	}
	checks := j.plan(w.paths(), files)
	for i := range checks {
		checks[i].ID = fmt.Sprintf("check-%d", i+1)
	}
	if j.obeyRules(ctx, codex, checks); !anyIs(checks, "") {
		return checks, nil
	}
	cache, err := cacheOf(j.Home, j.Store.Repo)
	if err != nil {
		return nil, err
	}
	v, err := view.Open(cache, j.Store.Repo.Root)
	if err != nil {
		return nil, err
	}
	defer v.Close()
	if !j.copyOnly {
		v.Overlay(j.foldersThatChecksWrite())
	}
	r := runner{j, w, Sandbox{Codex: codex, Rights: j.Rights.ReadOnly().Writing(v.Writable()...), Cache: cache, view: v}, checks, files}
	if r.checks, err = r.runAll(ctx, j.Settings.Verify.Timeout.Duration, nil, func(c Check) bool { return c.Status == "" }); err != nil {
		return nil, err
	}
	if err := r.compare(ctx); err != nil {
		return nil, err
	}
	return r.checks, nil
}

// foldersThatChecksWrite lists those outside the project. A worktree often borrows a node_modules,
// by a link or from a folder above it, and Vite does not start unless it can write there.
func (j Job) foldersThatChecksWrite() []string {
	userCache, _ := os.UserCacheDir()
	folders := append(j.Rights.WritableFolders(), j.Store.Repo.CommonDir(), "/tmp", userCache)
	for dir := j.Store.Repo.Root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, "node_modules"))
	}
	return folders
}

// runAll runs the wanted checks on a fresh view with those edits, within a time limit.
// A configured check may need what an earlier one built, so those before a wanted one run too.
func (r runner) runAll(ctx context.Context, limit time.Duration, edits view.Edits, wanted func(Check) bool) ([]Check, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	v, checks := r.sandbox.view, slices.Clone(r.checks)
	if !slices.ContainsFunc(checks, wanted) {
		return checks, nil
	}
	if err := v.Reset(ctx, r.withRustTouched(edits)); err != nil {
		return nil, fmt.Errorf("make a private view of the project: %w", err)
	}
	r.sandbox.Rights = r.sandbox.Rights.Denying(v.Originals(edits)...)
	for i, check := range r.checks {
		if !wanted(check) && (check.detected() || !slices.ContainsFunc(r.checks[i:], wanted)) {
			continue
		}
		sandbox, env := r.sandbox, check.env
		if check.detected() {
			sandbox.Rights = sandbox.Rights.Offline()
		}
		if here := r.project(check.Dir); !v.InPlace() && !check.detected() && here.has("pyproject.toml", "setup.py") {
			env = []string{here.pythonPath()} // ahead of an editable install, which leads to the project and not the copy
		}
		if check.Command == cargoTest {
			target := filepath.Join(v.Root, check.Dir, "target")
			if !r.usesOwnTarget(check) {
				target = filepath.Join(v.Dir, "cargo")
				if err := os.MkdirAll(target, 0o700); err != nil {
					return nil, err
				}
				sandbox.Rights = sandbox.Rights.Writing(target)
			}
			env = append(slices.Clone(env), "CARGO_TARGET_DIR="+target)
		}
		run := sandbox.Run(ctx, filepath.Join(v.Root, check.Dir), check.Command, env...)
		checks[i].Status, checks[i].Output, checks[i].log = run.Status, run.Output, run.log
	}
	return checks, nil
}

func (r runner) project(dir string) project { return project{tree{root: r.Store.Repo.Root}, dir} }

// usesOwnTarget reports whether Cargo can start from what the user has built, under the overlay.
func (r runner) usesOwnTarget(check Check) bool {
	return r.sandbox.view.InPlace() && (check.Command != cargoTest || r.project(check.Dir).has("target/debug"))
}

// withRustTouched makes every Rust source new when Cargo builds in a folder that we keep. Cargo goes
// by times, and would take what it built from another state or worktree for this one's.
func (r runner) withRustTouched(edits view.Edits) view.Edits {
	if !slices.ContainsFunc(r.checks, func(c Check) bool { return !r.usesOwnTarget(c) }) {
		return edits
	}
	all := view.Edits{}
	p := r.project(".")
	for _, file := range r.files {
		if path.Ext(file) == ".rs" && !strings.Contains("/"+file, "/vendor/") && p.has(file) {
			all[file] = p.path(file)
		}
	}
	maps.Copy(all, edits)
	return all
}
