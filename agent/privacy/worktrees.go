package privacy

import (
	"os"
	"path/filepath"
	"strings"

	"jevctl/agent/util/realpath"
)

// inOtherWorktrees returns the places of path in every worktree of each repository that
// holds it. It reads git's own files, since running git would be too slow for every question.
func inOtherWorktrees(path string) (places []string) {
	for top := path; top != filepath.Dir(top); top = filepath.Dir(top) {
		for _, other := range realpath.Worktrees(top) {
			if other != top {
				places = append(places, filepath.Join(other, strings.TrimPrefix(path, top)))
			}
		}
	}
	return places
}

// MainWorktree returns the main worktree of the repository that holds folder, or else folder.
func MainWorktree(folder string) string {
	for top := folder; top != filepath.Dir(top); top = filepath.Dir(top) {
		// Codex's sandbox can leave an empty .git behind, which is no repository.
		if tops := realpath.Worktrees(top); len(tops) > 0 && (tops[0] != top || exists(filepath.Join(top, ".git", "HEAD"))) {
			return tops[0]
		}
	}
	return folder
}

// checkedOutBelow returns all worktrees of the repositories that are directly in folder.
func checkedOutBelow(folder string) (tops []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			tops = append(tops, realpath.Worktrees(filepath.Join(folder, entry.Name()))...)
		}
	}
	return tops
}
