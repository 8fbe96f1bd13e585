package rules

import (
	"path/filepath"
	"strings"

	"jevctl/agent/codex/review"
)

// patch reads the paths of an apply_patch action. Codex's list of files may
// lack a move's target, so the patch's own headers are read too, as leniently as Codex reads them.
func (in *inspection) patch(action review.Action) {
	for _, file := range action.Files {
		if !filepath.IsAbs(file) {
			in.find(Unreadable, "%q is not a local path", file)
			continue
		}
		in.touch(file, adds)
	}
	headers := 0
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
			does = adds
		case "Add File", "Move to":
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
		in.touch(path, does)
		headers++
	}
	if headers == 0 {
		in.find(Unreadable, "the patch names no file")
	}
}
