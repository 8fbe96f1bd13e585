package realpath

import (
	"os"
	"path/filepath"
	"strings"

	"jevctl/agent/util/bounded"
)

// Project returns the nearest git work tree that holds dir, or else dir itself,
// with links resolved. It reads nothing of the repository.
func Project(dir string) string {
	dir, _ = filepath.Abs(dir)
	dir, _ = Resolve(dir)
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// maxPointerBytes is more than any of git's one-line files that hold a path.
const maxPointerBytes = 8 << 10

// Worktrees lists the worktrees of the repository that is checked out at top, if one is.
// A bare repository's own folder stands in for its main worktree.
func Worktrees(top string) []string {
	gitDir := filepath.Join(top, ".git")
	if _, err := os.Stat(gitDir); err != nil {
		return nil
	}
	for _, next := range []string{"", "commondir"} {
		if target, ok := GitPointer(filepath.Join(gitDir, next)); ok {
			gitDir = target
		}
	}
	tops := []string{strings.TrimSuffix(gitDir, string(filepath.Separator)+".git")}
	linked, _ := os.ReadDir(filepath.Join(gitDir, "worktrees"))
	for _, entry := range linked {
		if dotGit, ok := GitPointer(filepath.Join(gitDir, "worktrees", entry.Name(), "gitdir")); ok {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}

// GitPointer reads a file in which git keeps a path, which may be relative to the file's folder.
func GitPointer(file string) (string, bool) {
	text, err := bounded.ReadFile(file, maxPointerBytes)
	target := strings.TrimPrefix(strings.TrimSpace(string(text)), "gitdir: ")
	if err != nil || target == "" {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(file) + string(filepath.Separator) + target
	}
	return Resolve(target)
}
