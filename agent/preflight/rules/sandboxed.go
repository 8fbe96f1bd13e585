package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
	protected := in.protected(path) || destroys && in.holdsProtected(path)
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

func (in *inspection) holdsProtected(folder string) bool {
	folders := []string{fold(folder)}
	return slices.ContainsFunc(append([]string{in.workspace, in.home}, in.guarded...), func(path string) bool { return withinAny(path, folders) })
}
