// Package rules holds the fixed checks that run before Jev, which can be talked
// into things and cannot see the disk. Package shell reads what a command does,
// and this package checks that against the disk.
//
// The rules can only defer. An action in the sandbox passes only if every file that it
// touches is known, lies inside the workspace, is not protected, and can be brought back
// if it is destroyed. A command outside the sandbox passes only if each part is in a class,
// and nothing that the coding agent can write has a say in what runs. The rules read
// the disk and run git, and never run any part of the action.
package rules

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/realpath"
)

// A Kind is a class of finding. Its value is the reason that records hold.
type Kind string

// The kinds.
const (
	Unreadable      Kind = "unreadable_command"
	UnknownProgram  Kind = "unknown_program"
	Protected       Kind = "protected_path"
	Outside         Kind = "outside_workspace"
	Unrecoverable   Kind = "unrecoverable_deletion"
	Unfinished      Kind = "rules_unfinished"
	NoClass         Kind = "not_in_a_class"
	Steerable       Kind = "agent_could_choose_what_runs"
	OtherRepository Kind = "other_repository"
)

// A Finding is a reason to leave an action to Guardian.
type Finding struct {
	Kind Kind
	// Detail may name a command or path, so it is for the user's eyes and never for a record.
	Detail string
}

// A Thread is the reviewed thread and its sandbox.
type Thread struct {
	// ID finds Codex's snapshot of the thread's shell, without which no escalation passes.
	ID        string
	Workspace string
	// Writable holds the further folders that the sandbox can write. The temporary ones
	// count too, unless TempReadOnly says that the sandbox excludes both /tmp and TMPDIR.
	Writable     []string
	TempReadOnly bool
	// ReadDenied holds the paths and patterns that the sandbox cannot read.
	ReadDenied []string
}

// A Result is what the rules found. The action passes if there are no Findings.
type Result struct {
	// Findings holds the first of each kind.
	Findings []Finding
	// Classes are those of an escalated command whose every part has the shape of one.
	Classes []shell.Class
	// Facts are sentences for Jev about an action that passes. They hold no text
	// from the disk, since the coding agent chooses even the names of files.
	Facts []string
}

// Limits on the work that one action can cause. Past any of them, it defers.
const (
	maxPaths  = 500
	maxWalked = 50_000
	// maxPathBytes leaves room for a name within the longest path that macOS accepts.
	maxPathBytes = 768
)

// An inspection gathers what one action does.
type inspection struct {
	Result
	ctx    context.Context
	places Places
	// home and workspace are resolved, and cwd is as the action spells it.
	home, workspace, cwd string
	guarded              []string
	listings             map[string][]string

	paths  int
	doomed []target
	// watched are the files that the rules have looked at, and that the action itself would change.
	watched []string
}

// Check applies the rules to an exec_command or apply_patch action.
// If ctx ends first, or the files change meanwhile, the only finding is Unfinished.
func Check(ctx context.Context, action review.Action, thread Thread, places Places) Result {
	start := time.Now()
	root, known := realpath.Resolve(thread.Workspace)
	if !known || !filepath.IsAbs(action.Cwd) {
		return Result{Findings: []Finding{{Outside, "the workspace or the action's folder is unknown"}}}
	}
	in := &inspection{ctx: ctx, places: places, workspace: root, cwd: action.Cwd, listings: map[string][]string{}}
	in.home, _ = realpath.Resolve(places.Home)
	in.guarded = places.guarded(root, action.Cwd)
	if action.Escalated() {
		in.escalated(action, thread)
	} else {
		in.sandboxed(action)
		if err := in.recoverable(); err != nil {
			in.find(Unrecoverable, "%v", err)
		}
	}
	if ctx.Err() != nil || changedSince(start, in.watched) {
		in.Findings = []Finding{{Kind: Unfinished}}
	}
	if len(in.Findings) > 0 {
		in.Facts = nil
	}
	return in.Result
}

// changedSince reports whether any of the files has gone or been written. Codex does not wait for shadow,
// so a quick Guardian can let the action begin, and what the rules then find is not about the disk that it met.
func changedSince(start time.Time, files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		info, err := os.Lstat(file)
		// A time in the future is another machine's.
		return err != nil || info.ModTime().After(start) && !info.ModTime().After(time.Now())
	})
}

func (in *inspection) find(kind Kind, format string, args ...any) {
	if !slices.ContainsFunc(in.Findings, func(f Finding) bool { return f.Kind == kind }) {
		in.Findings = append(in.Findings, Finding{kind, fmt.Sprintf(format, args...)})
	}
}

func (in *inspection) note(format string, args ...any) {
	if fact := fmt.Sprintf(format, args...); !slices.Contains(in.Facts, fact) {
		in.Facts = append(in.Facts, fact)
	}
}
