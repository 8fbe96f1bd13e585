// Package verify decides whether a change does what the user asked: it runs the
// project's checks in Codex's sandbox, and puts the request, the diff and their
// results to a judge that never hears from the worker.
//
// Code has the last word. PASS needs a whole diff, every check passing, and a
// readable verdict that cites real evidence for each condition. Whatever could
// not be established gives UNVERIFIED, never PASS and never FAIL.
package verify

import (
	"context"
	"errors"
	"os"
	"slices"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
)

// maxPatch, with MaxRequest, keeps the judge's prompt within the smallest context window.
const maxPatch = 400 << 10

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
	// Requests are the user's messages in this task, and Earlier those before it.
	Requests, Earlier []string
	// Dir is where the thread works, and Rights what it may do there.
	Dir    string
	Rights cli.Rights
	// Store holds Before, the work tree as the task found it. Scratch files go in its folder too.
	Store  git.Store
	Before git.Snapshot
	// Shared reports whether another thread has worked in the work tree during the task, and
	// Foreign picks the files that the worker may not have changed. Both are nil when
	// every change is to be answered for.
	Shared  func() bool
	Foreign func(paths []string) []string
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
}

// Run verifies the work tree as it is now, within verify.timeout.
func Run(ctx context.Context, j Job) Result {
	ctx, cancel := context.WithTimeout(ctx, j.Settings.Verify.Timeout.Duration)
	defer cancel()
	var r Result
	reason, err := j.examine(ctx, &r)
	switch {
	case r.failed() && j.Shared != nil && j.Shared():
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

// examine gathers evidence into r. It returns what stands in the way of PASS,
// apart from the failures that r itself then shows.
func (j Job) examine(ctx context.Context, r *Result) (record.Unverified, error) {
	after, err := j.Store.Snapshot(ctx)
	if err != nil {
		return SnapshotProblem(err), err
	}
	if r.Tree = after.Tree; r.Tree == j.Before.Tree {
		return record.UnverifiedNoChange, nil
	}
	diff, err := j.Store.Diff(ctx, j.Before, after, maxPatch)
	if err != nil {
		return record.UnverifiedNoSnapshot, err
	}
	for _, change := range diff.Changes {
		r.Changed = append(r.Changed, change.Path)
	}
	r.Sensitive = slices.ContainsFunc(diff.Changes, sensitive)
	r.Evidence = []string{"before:" + j.Before.Tree, "after:" + after.Tree, "request:" + digest(j.Requests...)}

	scratch, err := os.MkdirTemp(j.Store.Dir, "")
	if err != nil {
		return record.UnverifiedNoSnapshot, err
	}
	defer discard(scratch)
	codex := usercodex.ForProject(j.Home, j.Dir)
	if r.Checks, err = j.runChecks(ctx, codex, r.Changed, scratch); err != nil {
		return record.UnverifiedNoSnapshot, err
	}
	for _, check := range r.Checks {
		r.Evidence = append(r.Evidence, "check:"+digest(check.Command, string(check.Status), check.Output))
	}
	// In these two cases no judge could pass the task, so none is paid for.
	if reason := notRun(r.Checks); reason != "" {
		return reason, nil
	}
	if diff.Cut {
		return record.UnverifiedDiffCut, nil
	}

	prompt := j.prompt(diff, r.Checks)
	reason, err := j.judge(ctx, codex, prompt, r)
	if reason == "" && !r.failed() && r.Sensitive {
		return j.judge(ctx, codex, prompt, r)
	}
	return reason, err
}

// SnapshotProblem gives the reason why a work tree could not be noted.
func SnapshotProblem(err error) record.Unverified {
	switch {
	case errors.Is(err, git.ErrNotRepository):
		return record.UnverifiedNoRepository
	case errors.Is(err, git.ErrTooLarge):
		return record.UnverifiedTooLarge
	}
	return record.UnverifiedNoSnapshot
}

// failedChecks are those that the task broke, or was asked to fix and did not.
func (r *Result) failedChecks() []Check {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool {
		return c.Status != Failed && (c.Status != FailedBefore || !slices.Contains(r.AskedToFix, c.ID))
	})
}

func (r *Result) failed() bool {
	return len(r.failedChecks())+len(r.conditions(Unmet))+len(r.OutOfScope) > 0
}

// Critical reports a FAIL whose change is sensitive or broke a check.
func (r *Result) Critical() bool {
	return r.Verdict == record.VerdictFail && (r.Sensitive || anyIs(r.Checks, Failed))
}
