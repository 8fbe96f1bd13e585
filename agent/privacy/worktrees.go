package privacy

import (
	"os"
	"path/filepath"
	"strings"

	"jevctl/agent/util/realpath"
)

// maxPointerBytes is more than any of git's one-line files that hold a path.
const maxPointerBytes = 8 << 10

// inOtherWorktrees returns the places of path in every worktree of each repository that
// holds it. It reads git's own files, since running git would be too slow for every question.
func inOtherWorktrees(path string) (places []string) {
	for top := path; top != filepath.Dir(top); top = filepath.Dir(top) {
		for _, other := range worktrees(top) {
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
		if tops := worktrees(top); len(tops) > 0 && (tops[0] != top || exists(filepath.Join(top, ".git", "HEAD"))) {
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
			tops = append(tops, worktrees(filepath.Join(folder, entry.Name()))...)
		}
	}
	return tops
}

// worktrees lists the worktrees of the repository that is checked out at top, if one is.
// A bare repository's own folder stands in for its main worktree.
func worktrees(top string) []string {
	gitDir := filepath.Join(top, ".git")
	if !exists(gitDir) {
		return nil
	}
	for _, next := range []string{"", "commondir"} {
		if target, ok := readPointer(filepath.Join(gitDir, next)); ok {
			gitDir = target
		}
	}
	tops := []string{strings.TrimSuffix(gitDir, string(filepath.Separator)+".git")}
	linked, _ := os.ReadDir(filepath.Join(gitDir, "worktrees"))
	for _, entry := range linked {
		if dotGit, ok := readPointer(filepath.Join(gitDir, "worktrees", entry.Name(), "gitdir")); ok {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}

// readPointer reads a file in which git keeps a path, which may be relative to the file's folder.
func readPointer(file string) (string, bool) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxPointerBytes {
		return "", false
	}
	text, _ := os.ReadFile(file)
	target := strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: ")
	if target == "" {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(file) + string(filepath.Separator) + target
	}
	return realpath.Resolve(target)
}
