package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/realpath"
)

// sandboxed checks the paths of a patch, or of a command that stays in the sandbox.
func (in *inspection) sandboxed(action review.Action) {
	in.touch(".", shell.Name)
	in.note("Every path that the action uses is inside the workspace, and none is protected.")
	if action.Tool == review.ToolPatch {
		in.patch(action)
		return
	}
	script := shell.ReadSandboxed(action.Command)
	for _, problem := range script.Problems {
		if problem.NotListed {
			in.find(UnknownProgram, "%s", problem.Text)
		} else {
			in.find(Unreadable, "%s", problem.Text)
		}
	}
	in.refuseWorkspaceProgram(script.Shell)
	for _, call := range script.Calls {
		in.refuseWorkspaceProgram(call.Program)
		for _, arg := range call.Args {
			for _, path := range in.expand(arg) {
				in.touch(path, arg.Role)
			}
		}
	}
}

// refuseWorkspaceProgram objects to a name that the PATH could find in the workspace.
func (in *inspection) refuseWorkspaceProgram(name string) {
	if name != filepath.Base(name) {
		return
	}
	for _, folder := range in.places.Path {
		if folder, _ = realpath.Resolve(absolute(in.cwd, folder)); realpath.WithinFold(folder, in.workspace) && exists(filepath.Join(folder, name)) {
			in.find(Unreadable, "%q runs code that the command does not show", name)
		}
	}
}

// touch checks one path that the action uses, and returns where it leads.
func (in *inspection) touch(spelled string, role shell.Role) string {
	path, ok := in.resolve(spelled)
	if !ok {
		return ""
	}
	destroys := role == shell.Overwritten || role == shell.Deleted
	inside := realpath.Within(path, in.workspace)
	holds := func(other string) bool { return withinAny(other, []string{fold(path)}) }
	protected := in.protected(path) || destroys && (holds(in.workspace) || holds(in.home) || slices.ContainsFunc(in.guarded, holds))
	if protected {
		in.find(Protected, "%q is protected", path)
	}
	if !inside {
		in.find(Outside, "%q is outside the workspace", path)
	}
	if protected || !inside || !in.direct(absolute(in.cwd, spelled)) {
		return path
	}
	if _, err := os.Lstat(path); role == shell.Deleted || destroys && !errors.Is(err, fs.ErrNotExist) {
		in.destroy(path)
	}
	return path
}

// patch reads the paths of an apply_patch action. Codex's list of files may
// lack a move's target, so the patch's own headers are read too, as leniently as Codex reads them.
func (in *inspection) patch(action review.Action) {
	// editing holds the files that the next lines may belong to.
	var named, editing []string
	updated := ""
	for line := range strings.Lines(action.Patch) {
		// Removing lines destroys them as surely as overwriting the file would.
		if strings.HasPrefix(line, "-") {
			for _, file := range editing {
				in.touch(file, shell.Overwritten)
			}
			editing = nil
		}
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "***")
		if !ok {
			continue
		}
		verb, path, _ := strings.Cut(strings.TrimSpace(header), ": ")
		var does shell.Role
		switch verb {
		case "Begin Patch", "End Patch", "End of File":
			continue
		case "Update File":
			// Codex may take an indented header for a line of the file before it.
			if line[0] == '*' {
				editing = nil
			}
			does, updated, editing = shell.Created, path, append(editing, path)
		case "Add File":
			does = shell.Overwritten
		case "Move to":
			// A later part of the patch could destroy the file under its new name.
			in.touch(updated, shell.Deleted)
			does = shell.Overwritten
		case "Delete File":
			does = shell.Deleted
		default:
			in.find(Unreadable, "the patch has an unknown header")
			continue
		}
		if strings.HasPrefix(path, "~") || path != strings.TrimSpace(path) {
			in.find(Unreadable, "%q could name more than one file", path)
		}
		named = append(named, in.touch(path, does))
	}
	if len(named) == 0 {
		in.find(Unreadable, "the patch names no file")
	}
	for _, file := range action.Files {
		if !filepath.IsAbs(file) || !slices.Contains(named, in.touch(file, shell.Created)) {
			in.find(Unreadable, "Codex lists %q, which no header of the patch leads to", file)
		}
	}
}
