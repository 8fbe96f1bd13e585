package verify

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git"
)

const (
	// tempPrefix starts the name of a temporary folder, within its project's cache.
	tempPrefix = "tmp-"
	maxCaches  = 8
	day        = 24 * time.Hour
)

func cachesDir(h home.Home) string { return h.Path("cache") }

// cacheOf makes the folder that a repository's worktrees share, and notes its use. The
// name is short, since tests put sockets in the temporary folder below it.
func cacheOf(h home.Home, repo *git.Repo) (string, error) {
	dir := filepath.Join(cachesDir(h), digest(repo.CommonDir())[:10])
	return dir, errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Time{}, time.Now()))
}

// PruneCaches keeps the build caches of the eight repositories last verified, for two
// weeks, and deletes what verifications that were killed left behind.
func PruneCaches(h home.Home) {
	prune(cachesDir(h), "*", 14*day, maxCaches)
	prune(cachesDir(h), "*/"+tempPrefix+"*", day, math.MaxInt)
	prune(cachesDir(h), "*/[0-9]*/layers", day, math.MaxInt) // what checks wrote in an overlay
	prune(h.Codex, cli.AskProfiles, day, math.MaxInt)
}

// prune deletes the matches in dir that are older than age or not among the newest keep.
func prune(dir, pattern string, age time.Duration, keep int) {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // only a bad pattern is an error
	used := map[string]time.Time{}
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			used[name] = info.ModTime()
		}
	}
	slices.SortFunc(names, func(a, b string) int { return used[b].Compare(used[a]) })
	for i, name := range names {
		if i >= keep || time.Since(used[name]) > age {
			discard(filepath.Join(dir, name))
		}
	}
}

// discard deletes scratch files. What it cannot delete goes with its task or its cache.
func discard(dir string) { _ = home.RemoveAll(dir) }

// keptDetails is the number of tasks whose details are kept.
const keptDetails = 10

const detailsVersion = 1

// details is a task's last Result. It holds paths, output and the judge's words, which no record may.
type details struct {
	SchemaVersion int    `json:"schema_version"`
	Result        Result `json:"result"`
}

func detailsFile(h home.Home, taskID string) string {
	return h.Path("details", taskstate.Key(taskID)+".json")
}

// SaveDetails keeps the result of a task's verification, and forgets those of all but the last few tasks.
func SaveDetails(h home.Home, taskID string, r Result) error {
	file := detailsFile(h, taskID)
	defer prune(filepath.Dir(file), "*", 14*day, keptDetails)
	return home.WriteJSON(file, details{detailsVersion, r})
}

// Details returns what SaveDetails kept. The error wraps fs.ErrNotExist if there is nothing.
func Details(h home.Home, taskID string) (Result, error) {
	var d details
	err := home.ReadJSON(detailsFile(h, taskID), &d, &d.SchemaVersion, detailsVersion)
	return d.Result, err
}
