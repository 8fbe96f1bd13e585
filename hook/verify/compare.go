package verify

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/git"
	"jevctl/hook/verify/testlog"
	"jevctl/hook/verify/view"
)

// compare settles whose fault each check that did not pass is.
func (r runner) compare(ctx context.Context) error {
	unsettled := func(c Check) bool { return c.Status == Failed || c.Status == MissingTool || c.Status == TimedOut }
	if !slices.ContainsFunc(r.checks, unsettled) {
		return nil
	}
	dir, err := os.MkdirTemp(r.Store.Dir, "")
	if err != nil {
		return err
	}
	defer discard(dir)
	if err := r.Store.ExportEarlier(ctx, r.Before, r.changes, dir); err != nil {
		return err
	}
	earlier := tree{r.Store.Repo.Root, view.Edits{}}
	for _, change := range r.changes {
		if earlier.edits[change.Path] = ""; !change.New {
			earlier.edits[change.Path] = filepath.Join(dir, change.Path)
		}
	}
	// A check that the task brought in cannot have failed before it.
	added := func(c Check) bool {
		return c.detected() && !slices.ContainsFunc(project{earlier, c.Dir}.checks(), c.same)
	}
	// Only a check that was quick before can be said to hang now.
	parts, started := time.Duration(1), time.Now()
	if !anyIs(r.checks, Failed, MissingTool) {
		parts = 4
	}
	before, err := r.runAll(ctx, parts, earlier.edits, func(c Check) bool { return unsettled(c) && !added(c) })
	if err != nil {
		return err
	}
	quick := time.Since(started) < r.Settings.Verify.Timeout.Duration/4
	suspects := map[string]bool{}
	for i := range r.checks {
		switch c := &r.checks[i]; {
		case !unsettled(*c):
		case strings.HasSuffix(c.Output, ": No module named pytest") && before[i].Status != Passed:
			c.Status = MissingTool
		case added(*c):
			c.NewFailures = names(c.log.Failures)
		case c.Status == TimedOut:
			suspects[c.ID] = quick && before[i].Status == Passed
		default:
			r.settle(ctx, c, before[i], started)
			suspects[c.ID] = c.Status == Failed && c.log.Ran
		}
	}
	return r.confirm(ctx, parts, func(c Check) bool { return suspects[c.ID] })
}

// settle compares a check that failed with its run before the task, which began at started.
func (r runner) settle(ctx context.Context, c *Check, before Check, started time.Time) {
	if before.Status == Passed {
		c.Status, c.NewFailures = Failed, names(c.log.Failures)
		return
	}
	if c.OutputBefore = before.Output; before.Status == TimedOut || before.Status == Refused {
		c.Status = before.Status
		return
	}
	here := r.project(c.Dir)
	found := testlog.Compare(before.log, c.log, func(suite string) bool { return here.holdsAny(suite, r.paths()) })
	switch c.NewFailures, c.OldFailures = names(found.New), names(found.Old); {
	case len(found.New) > 0:
		c.Status = Failed
	case c.Status == MissingTool:
	case found.Partial || here.stopsEarly(c.Command) || r.generatedSince(ctx, c.Dir, started):
		c.Status = Incomparable
	default:
		c.Status = FailedBefore
	}
}

// confirm runs the suspect checks once more, so that neither chance nor a cold cache fails a task.
func (r runner) confirm(ctx context.Context, parts time.Duration, suspect func(Check) bool) error {
	again, err := r.runAll(ctx, max(1, parts/2), nil, suspect)
	for i := range again {
		switch c, second := &r.checks[i], again[i]; {
		case !suspect(*c):
		case c.Status == TimedOut && second.Status == TimedOut && ctx.Err() == nil:
			c.Status, c.Output = Failed, c.Output+"\n[stopped: it no longer ends, though it passes quickly without the change]"
		case c.Status == TimedOut && (second.Status == Passed || second.Status == Failed):
			c.Status, c.Output, c.NewFailures = second.Status, second.Output, names(second.log.Failures)
		case second.Status == Passed:
			c.Status = Flaky
		case second.Status == Failed && c.NewFailures != nil && second.log.Failures != nil:
			repeated := names(second.log.Failures)
			if kept := slices.DeleteFunc(slices.Clone(c.NewFailures), func(name string) bool { return !slices.Contains(repeated, name) }); len(kept) > 0 {
				c.NewFailures = kept
			} else {
				c.Status = Flaky
			}
		}
	}
	return err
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
	module := declaredName().FindStringSubmatch(p.read("go.mod"))
	return slices.ContainsFunc(files, func(file string) bool {
		file = strings.TrimPrefix(file, p.dir+"/")
		if module != nil {
			return suite == path.Join(module[1], path.Dir(file))
		}
		// A test file that does not load is taken to test the file that it is named after.
		stem, _, _ := strings.Cut(path.Base(file), ".")
		return path.Ext(suite) == "" || stem != "" && strings.Contains(path.Base(suite), stem)
	})
}

// stopsEarly reports whether a command chains several runs of tests, so that an old failure in one hides the next.
func (p project) stopsEarly(command string) bool {
	if strings.HasSuffix(command, " test") {
		command += " " + p.testScript()
	}
	steps := strings.Split(strings.TrimPrefix(strings.TrimPrefix(command, "npm test"), "yarn test"), "&&")
	return slices.ContainsFunc(steps[:len(steps)-1], regexp.MustCompile(`test|jest|unit`).MatchString)
}

// generatedSince reports whether the task changed code that git ignores in dir, such as a dist
// folder, which the run that began at started did not build again. That run then had the task's code.
func (r runner) generatedSince(ctx context.Context, dir string, started time.Time) (found bool) {
	if r.Authors == nil {
		return false
	}
	ignored, _ := r.Store.Repo.Output(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", ":(literal)"+dir)
	for _, top := range git.Fields(ignored) {
		_ = fs.WalkDir(os.DirFS(r.Store.Repo.Root), path.Clean(top), func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && (entry.Name()[0] == '.' || hasStep(file, append(dependencyFolders(), "target", "coverage", "htmlcov")...)) {
				return fs.SkipDir
			}
			if slices.Contains([]string{".go", ".py", ".rs", ".js", ".mjs", ".cjs", ".ts", ".so", ".node"}, path.Ext(file)) {
				info, err := entry.Info()
				found = found || err == nil && info.ModTime().After(r.Authors.Since) && r.sandbox.view.Modified(file).Before(started)
			}
			return nil
		})
	}
	return found
}
