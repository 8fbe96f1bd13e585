package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex/review"
)

// patch reads the paths of an apply_patch action. Codex's list of files may
// lack a move's target, so the patch's own headers are read too, as leniently as Codex reads them.
func (in *inspection) patch(action review.Action) {
	var named []string
	updated := ""
	for line := range strings.Lines(action.Patch) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "***")
		if !ok {
			continue
		}
		verb, path, _ := strings.Cut(strings.TrimSpace(header), ": ")
		var does access
		switch verb {
		case "Begin Patch", "End Patch", "End of File":
			continue
		case "Update File":
			does, updated = adds, path
		case "Add File":
			does = replaces
		case "Move to":
			// A later part of the patch could destroy the file under its new name.
			in.touch(updated, deletes)
			does = replaces
		case "Delete File":
			does = deletes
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
		if !filepath.IsAbs(file) || !slices.Contains(named, in.touch(file, adds)) {
			in.find(Unreadable, "Codex lists %q, which no header of the patch leads to", file)
		}
	}
}
