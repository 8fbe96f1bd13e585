// Package rules holds the fixed checks that run before Jev, which can be talked
// into things and cannot see the disk.
//
// The rules can only defer. They work from a short list of what they understand,
// so an action passes only if every file that it touches is known, lies inside the
// workspace, is not protected, and can be brought back if it is destroyed. They read
// the disk and run git, and never run any part of the action.
package rules

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"jevctl/agent/codex/review"
	"jevctl/agent/util/realpath"
)

// A Kind is a class of finding. Its value is the reason that records hold.
type Kind string

// The kinds.
const (
	Unreadable     Kind = "unreadable_command"
	UnknownProgram Kind = "unknown_program"
	Protected      Kind = "protected_path"
	Outside        Kind = "outside_workspace"
	Unrecoverable  Kind = "unrecoverable_deletion"
	Unfinished     Kind = "rules_unfinished"
)

// A Finding is a reason to leave an action to Guardian.
type Finding struct {
	Kind Kind
	// Detail may name a command or path, so it is for the user's eyes and never for a record.
	Detail string
}

// Limits on the work that one action can cause. Past any of them, it defers.
const (
	maxScriptBytes = 16 << 10
	maxPaths       = 500
	maxWalked      = 50_000
)

// An access is what an action does to a path.
type access int

const (
	reads access = iota
	// adds creates a file or changes it in a way that the action itself spells out.
	adds
	// replaces destroys the content of a file, if there is one.
	replaces
	deletes
)

// An inspection gathers what one action does.
type inspection struct {
	ctx    context.Context
	places Places
	// home and workspace are resolved, and cwd is as the action spells it.
	home, workspace, cwd string
	guarded              []string
	listings             map[string][]string

	paths    int
	doomed   []target
	findings []Finding
}

// Check returns the first finding of each kind about an exec_command or apply_patch action.
// If ctx ends first, the only finding is Unfinished.
func Check(ctx context.Context, action review.Action, workspace string, places Places) []Finding {
	root, known := realpath.Resolve(workspace)
	if !known || !filepath.IsAbs(action.Cwd) {
		return []Finding{{Outside, "the workspace or the action's folder is unknown"}}
	}
	in := &inspection{ctx: ctx, places: places, workspace: root, cwd: action.Cwd, listings: map[string][]string{}}
	in.home, _ = realpath.Resolve(places.Home)
	in.guarded = places.guarded(root, action.Cwd)
	in.touch(".", reads)
	if action.Tool == review.ToolPatch {
		in.patch(action)
	} else {
		in.command(action.Command)
	}
	if len(in.doomed) > 0 {
		if err := in.recoverable(); err != nil {
			in.find(Unrecoverable, "%v", err)
		}
	}
	if ctx.Err() != nil {
		return []Finding{{Kind: Unfinished}}
	}
	return in.findings
}

func (in *inspection) find(kind Kind, format string, args ...any) {
	if !slices.ContainsFunc(in.findings, func(f Finding) bool { return f.Kind == kind }) {
		in.findings = append(in.findings, Finding{kind, fmt.Sprintf(format, args...)})
	}
}
