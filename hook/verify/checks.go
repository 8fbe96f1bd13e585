package verify

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/util/realpath"
)

// runChecks runs the checks in the work tree, and each failing one again on a
// copy of the work tree as it was before the task, made in scratch.
func (j Job) runChecks(ctx context.Context, codex cli.Codex, changed []string, scratch string) ([]Check, error) {
	root := j.Store.Repo.Root
	checks := Configured(j.Settings.Verify, root, j.Dir)
	detected := checks == nil
	if detected {
		checks = detect(root, changed)
	}
	sandbox := Sandbox{Codex: codex, Rights: j.Rights, Cache: cacheOf(j.Home, root)}
	for i, planned := range checks {
		checks[i] = sandbox.Run(ctx, filepath.Join(root, planned.Dir), planned.Command, planned.env...)
		checks[i].ID, checks[i].Dir, checks[i].env = fmt.Sprintf("check-%d", i+1), planned.Dir, planned.env
	}
	if !anyIs(checks, Failed) {
		return checks, nil
	}

	if err := j.restore(ctx, scratch); err != nil {
		return nil, err
	}
	sandbox.Rights = j.Rights.Writing(scratch)
	// Built afresh each time, a crate's dependencies would use up verify.timeout. Built
	// in the work tree's own target folder, the old code would later pass for the new.
	cargo := "CARGO_TARGET_DIR=" + filepath.Join(sandbox.builds(), "cargo")
	for i, check := range checks {
		// A check that the task itself brought in has no earlier failure to plead.
		if check.Status != Failed || detected && !slices.Contains(commandsIn(scratch, check.Dir), check.Command) {
			continue
		}
		switch before := sandbox.Run(ctx, filepath.Join(scratch, check.Dir), check.Command, append(check.env, cargo)...).Status; before {
		case Passed:
		case Failed:
			checks[i].Status = FailedBefore
		default: // whose fault it is stays unknown
			checks[i].Status = before
		}
	}
	return checks, nil
}

// Configured returns the checks that the settings give a folder of the work tree
// at root: those of the innermost project that holds it, or else the general
// ones, which run in the root.
func Configured(settings config.Verify, root, folder string) (checks []Check) {
	here, _ := realpath.Resolve(folder)
	commands, project := settings.Checks, ""
	for name, own := range settings.Projects {
		top, ok := realpath.Resolve(realpath.ExpandHome(name))
		if ok && realpath.Within(here, top) && len(top) > len(project) {
			commands, project = own.Checks, top
		}
	}
	dir := "."
	if realpath.Within(project, root) {
		dir, _ = filepath.Rel(root, project)
	}
	for _, command := range commands {
		checks = append(checks, Check{Command: command, Dir: filepath.ToSlash(dir)})
	}
	return checks
}

func anyIs(checks []Check, status Status) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return c.Status == status })
}

// notRun says why some check could not run, if one could not.
func notRun(checks []Check) record.Unverified {
	switch {
	case anyIs(checks, TimedOut):
		return record.UnverifiedTimeout
	case anyIs(checks, MissingTool):
		return record.UnverifiedMissingTool
	case anyIs(checks, Refused):
		return record.UnverifiedSandboxRefusal
	}
	return ""
}
