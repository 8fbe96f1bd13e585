package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
)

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
