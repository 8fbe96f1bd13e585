// Package verify decides whether a change does what the user asked: it runs the
// project's checks on a private view of it, in Codex's sandbox, and puts the
// request, the diff and their results to a judge that never hears from the worker.
//
// Code has the last word. PASS needs a whole diff, no newly failing test, and a
// readable verdict that cites real evidence for each condition. Whatever could
// not be established gives UNVERIFIED, never PASS and never FAIL.
package verify

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/git"
	"jevctl/agent/util/realpath"
)

// These, with MaxRequest, keep the judge's prompt within the smallest context window.
const (
	maxPatch     = 400 << 10
	maxCheckText = 96 << 10
)

// maxTime leaves the Stop hook, which Codex kills after 61 minutes, time for its other work and to clean up.
const maxTime = 55 * time.Minute

// MaxRequest bounds the bytes of a task's requests together.
const MaxRequest = 128 << 10

// A Job is one verification.
type Job struct {
	Home     home.Home
	Settings config.Settings
	// JudgeModel is the model of the tier that verify.tier names.
	JudgeModel string
	// TaskID is the task in which the judge's cost is counted.
	TaskID string
	// Turn holds what was asked for.
	Turn rollout.Turn
	// OtherProvider means that the thread's calls did not go to OpenAI, so no judge may hear of it.
	OtherProvider bool
	// Dir is where the thread works, and Rights what it may do there.
	Dir    string
	Rights cli.Rights
	// Store holds Before, the work tree as the task found it, unless that is to be worked out from Authors.
	// Scratch files go in its folder too.
	Store  git.Store
	Before git.Snapshot
	// Authors tells the worker's changes from others'. With none, every change is to be answered for.
	Authors *Authors

	// copyOnly makes a test's view a copy, as on a system with no overlays.
	copyOnly bool
}

// A Result is what one verification found.
type Result struct {
	Verdict record.Verdict `json:"verification"`
	// Unverified is the reason for that verdict, and Problem any error behind it.
	Unverified record.Unverified `json:"unverified_reason,omitzero"`
	Problem    string            `json:"problem,omitzero"`

	// Tree identifies the work tree that was verified.
	Tree    string   `json:"tree,omitzero"`
	Changed []string `json:"changed"`
	// Sensitive means that a first PASS had to be confirmed by a second judge.
	Sensitive bool    `json:"sensitive"`
	Checks    []Check `json:"checks"`
	// Judgement is the last judge's, with what it could not back removed.
	Judgement
	// Evidence refers by hash to all that the verdict rests on.
	Evidence []string `json:"evidence_refs"`

	wroteTest bool
}

// A verification is a Job under way. Each stage adds what it finds.
type verification struct {
	Job
	Result
	codex cli.Codex

	// changes and patch are the worker's part of what changed between Before and after.
	after   git.Snapshot
	changes []git.Change
	patch   string
	cut     bool
	// unsure has the changed files that may be someone else's.
	unsure map[string]bool
	// shared means that another thread wrote in the work tree, or that someone may have changed a file of the worker's too.
	shared bool

	// files lists the work tree.
	files   []string
	sandbox Sandbox
}

// Run verifies the work tree as it is now.
func Run(ctx context.Context, j Job) Result {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	v := verification{Job: j, codex: usercodex.ForProject(j.Home, j.Dir)}
	reason, err := v.examine(ctx)
	r := v.Result
	switch {
	case (r.failed() || reason == record.UnverifiedFailedBefore) && v.shared:
		// Sent back, the worker would set about repairing or undoing another's work.
		reason = record.UnverifiedSharedTree
	case r.failed():
		r.Verdict = record.VerdictFail
		return r
	case reason == "":
		r.Verdict = record.VerdictPass
		return r
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		reason = record.UnverifiedTimeout
	case ctx.Err() != nil:
		reason = record.UnverifiedInterrupted
	case err != nil:
		r.Problem = err.Error()
	}
	r.Verdict, r.Unverified = record.VerdictUnverified, reason
	return r
}

// examine gathers the evidence. It returns what stands in the way of PASS, apart from the failures that it finds.
func (v *verification) examine(ctx context.Context) (record.Unverified, error) {
	if err := v.findWork(ctx); err != nil {
		return SnapshotProblem(err), err
	}
	if len(v.changes) == 0 {
		return record.UnverifiedNoChange, nil
	}
	v.Evidence = []string{"before:" + v.Before.Tree, "after:" + v.Tree, "request:" + digest(v.Turn.Requests...)}
	if err := v.runChecks(ctx); err != nil {
		v.Checks = nil // no failure is settled
		if errors.Is(err, context.DeadlineExceeded) {
			return record.UnverifiedTimeout, err
		}
		return SnapshotProblem(err), err
	}
	for _, check := range v.Checks {
		v.Evidence = append(v.Evidence, "check:"+digest(check.Command, string(check.Status), check.Output))
	}
	switch {
	case v.OtherProvider:
		return record.UnverifiedOtherProvider, nil
	case v.cut: // no judge could pass the task, so none is paid for
		return record.UnverifiedDiffCut, nil
	case blank(strings.Join(v.Turn.Requests, "") + v.Turn.Goal):
		return record.UnverifiedNoEvidence, errors.New("the request has no text to judge the work by")
	}
	reason, err := v.judge(ctx)
	// A second judge must agree to let a sensitive change, or a failing test, pass.
	if reason == "" && !v.failed() && (v.Sensitive || anyIs(v.Checks, Failed)) {
		return v.judge(ctx)
	}
	return reason, err
}

// project returns a folder of the work tree.
func (v *verification) project(dir string) project { return project{root: v.Store.Repo.Root, dir: dir} }

// Scope returns the folder whose work tree is verified for a thread in dir. That is the whole of
// a submodule's parent, whose checks count too, unless the settings give the checks.
func Scope(settings config.Verify, dir string) string {
	root := realpath.Project(dir)
	parent := realpath.Project(filepath.Dir(root))
	modules := strings.ReplaceAll(project{root: parent}.read(".gitmodules"), "\r", "")
	if strings.Contains(modules, "path = "+fromRoot(parent, root)+"\n") && parent != root && Configured(settings, root, dir) == nil {
		return Scope(settings, parent)
	}
	return dir
}

// SnapshotProblem gives the reason why no snapshot or view of a work tree could be made.
func SnapshotProblem(err error) record.Unverified {
	switch {
	case errors.Is(err, git.ErrNotRepository):
		return record.UnverifiedNoRepository
	case errors.Is(err, bounded.ErrTooLarge):
		return record.UnverifiedTooLarge
	}
	return record.UnverifiedNoSnapshot
}

func (r *Result) failed() bool {
	return len(r.failedChecks())+len(r.conditions(Unmet))+len(r.OutOfScope) > 0
}

// OldFailures counts the tests that fail with and without the change.
func (r *Result) OldFailures() (count int) {
	for _, check := range r.Checks {
		count += len(check.OldFailures)
	}
	return count
}

// Critical reports a FAIL whose change is sensitive or broke a check.
func (r *Result) Critical() bool {
	return r.Verdict == record.VerdictFail && (r.Sensitive || anyIs(r.Checks, Failed))
}
