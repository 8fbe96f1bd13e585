package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/git"
	"jevctl/agent/util/match"
	"jevctl/hook/verify/testlog"
	"jevctl/hook/verify/view"
)

// compare settles whose fault each check that did not pass is, and whether one that passed did so by running nothing.
func (v *verification) compare(ctx context.Context) error {
	mayHaveDroppedTests := slices.ContainsFunc(v.changes, func(c git.Change) bool { return definesChecks(c.Path) || isTest(c.Path) && c.Removed > 0 })
	unsettled := func(c Check) bool {
		return c.Status == Failed || c.Status == MissingTool || c.Status == TimedOut || c.Status == Passed && !c.log.Ran && mayHaveDroppedTests
	}
	if !slices.ContainsFunc(v.Checks, unsettled) {
		return nil
	}
	dir := filepath.Join(v.Store.Dir, rand.Text())
	defer discard(dir)
	if err := v.Store.ExportEarlier(ctx, v.Before, v.changes, dir); err != nil {
		return err
	}
	undoAll, undoUnsure := view.Edits{}, view.Edits{}
	for _, change := range v.changes {
		if undoAll[change.Path] = ""; !change.New {
			undoAll[change.Path] = filepath.Join(dir, change.Path)
		}
		// Package managers write manifests and lock files unnamed, and the rest may not build without them.
		if v.unsure[change.Path] && !definesChecks(change.Path) && !named(path.Base(change.Path), "lock sum") {
			undoUnsure[change.Path] = undoAll[change.Path]
		}
	}
	// A check that the task brought in cannot have failed before it.
	added := func(c Check) bool {
		return c.detected() && !slices.ContainsFunc(project{v.Store.Repo.Root, c.Dir, undoAll}.checks(), c.same)
	}
	// Only a check that was quick before can be said to hang now, so a hang is not waited for in full again.
	timeout, started := v.Settings.Verify.Timeout.Duration, time.Now()
	beforeLimit, againLimit := timeout, timeout
	if anyIs(v.Checks, TimedOut) && !anyIs(v.Checks, Failed, MissingTool) {
		beforeLimit, againLimit = timeout/4, timeout/2
	}
	before, err := v.runAll(ctx, beforeLimit, undoAll, func(c Check) bool { return unsettled(c) && !added(c) })
	if err != nil {
		return err
	}
	quick := time.Since(started) < timeout/4
	suspects := map[string]bool{}
	for i := range v.Checks {
		switch c := &v.Checks[i]; {
		case !unsettled(*c):
		case c.Status == Passed:
			if before[i].log.Ran {
				c.Status, c.OutputBefore = Incomparable, before[i].Output
			}
		case strings.HasSuffix(c.Output, ": No module named pytest") && before[i].Status != Passed:
			c.Status = MissingTool
		case added(*c):
			c.NewFailures = names(c.log.Failures)
		case c.Status == TimedOut:
			suspects[c.ID] = quick && before[i].Status == Passed
		default:
			v.settle(ctx, c, before[i], started)
			didNotBuild := !c.log.Ran && len(c.log.Failures) > 0 // which is never chance
			suspects[c.ID] = c.Status == Failed && (!didNotBuild || len(undoUnsure) > 0)
		}
	}
	// Neither chance, a cold cache nor a change that may be someone else's is to fail a task.
	again, err := v.runAll(ctx, againLimit, undoUnsure, func(c Check) bool { return suspects[c.ID] })
	for i, second := range again {
		if suspects[second.ID] && ctx.Err() == nil {
			v.Checks[i].confirm(second)
		}
	}
	return errors.Join(err, ctx.Err())
}

// settle compares a check that failed with its run before the task, which began at started.
func (v *verification) settle(ctx context.Context, c *Check, before Check, started time.Time) {
	if before.Status == Passed {
		c.Status, c.NewFailures = Failed, names(c.log.Failures)
		return
	}
	if c.OutputBefore = before.Output; before.Status == TimedOut || before.Status == Refused {
		c.Status = before.Status
		return
	}
	here := v.project(c.Dir)
	found := testlog.Compare(before.log, c.log, testlog.Change{
		Touches: func(suite string) bool { return here.holdsAny(suite, v.Changed) },
		Renames: v.renames(),
	})
	switch c.NewFailures, c.OldFailures = names(found.New), names(found.Old); {
	case len(found.New) > 0:
		c.Status = Failed
	case c.Status == MissingTool:
	case found.Partial || here.stopsEarly(c.Command) || v.generatedSince(ctx, c.Dir, started):
		c.Status = Incomparable
	default:
		c.Status = FailedBefore
	}
}

// confirm keeps of a check's failure what a second run repeats.
func (c *Check) confirm(second Check) {
	repeated := names(second.log.Failures)
	kept := slices.DeleteFunc(slices.Clone(c.NewFailures), func(name string) bool { return !slices.Contains(repeated, name) })
	switch {
	case c.Status == TimedOut && second.Status == TimedOut:
		c.Status, c.Output = Failed, c.Output+"\n[stopped: it no longer ends, though it passes quickly without the change]"
	case c.Status == TimedOut && (second.Status == Passed || second.Status == Failed):
		c.Status, c.Output, c.NewFailures = second.Status, second.Output, repeated
	case len(kept) > 0:
		c.NewFailures = kept
	case second.Status == Passed || c.NewFailures != nil && repeated != nil:
		c.Status = Flaky
	}
}

func names(failures []testlog.Failure) (list []string) {
	for _, failure := range failures {
		list = append(list, failure.String())
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// holdsAny reports whether one of the files belongs to a suite of the project: a test file, or a Go package.
func (p project) holdsAny(suite string, files []string) bool {
	module := declaredName(p.read("go.mod"))
	return slices.ContainsFunc(files, func(file string) bool {
		file = strings.TrimPrefix(file, p.dir+"/")
		if module != "" {
			return suite == path.Join(module, path.Dir(file))
		}
		// A test file that does not load is taken to test the file that it is named after.
		stem, _, _ := strings.Cut(path.Base(file), ".")
		return path.Ext(suite) == "" || stem != "" && strings.Contains(path.Base(suite), stem)
	})
}

// generatedSince reports whether the task changed code that git ignores in dir, such as a dist
// folder, which the run that began at started did not build again. That run then had the task's code.
func (v *verification) generatedSince(ctx context.Context, dir string, started time.Time) (found bool) {
	if v.Authors == nil {
		return false
	}
	ignored, _ := v.Store.Repo.Output(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", ":(literal)"+dir)
	for _, top := range git.Fields(ignored) {
		_ = fs.WalkDir(os.DirFS(v.Store.Repo.Root), path.Clean(top), func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && (entry.Name()[0] == '.' || hasStep(file, dependencyFolders+" target coverage htmlcov")) {
				return fs.SkipDir
			}
			if match.Listed(".go .py .rs .js .mjs .cjs .ts .so .node", path.Ext(file)) {
				info, err := entry.Info()
				found = found || err == nil && info.ModTime().After(v.Authors.Since) && v.sandbox.view.Modified(file).Before(started)
			}
			return nil
		})
	}
	return found
}
