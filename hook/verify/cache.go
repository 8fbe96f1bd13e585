package verify

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
)

const (
	// tempPrefix starts the name of a temporary folder, within its project's cache.
	tempPrefix = "tmp"
	// maxCaches matters to those who make a new work tree for each task.
	maxCaches = 8
	day       = 24 * time.Hour
)

func cachesDir(h home.Home) string { return h.Path("cache") }

func cacheOf(h home.Home, root string) string { return filepath.Join(cachesDir(h), digest(root)) }

// PruneCaches keeps the build caches of the eight projects last verified, for two
// weeks, and deletes what verifications that were killed left behind.
func PruneCaches(h home.Home) {
	// Making a temporary folder renews the time of the cache around it.
	prune(cachesDir(h), "*", 14*day, maxCaches)
	prune(cachesDir(h), "*/"+tempPrefix+"*", day, math.MaxInt)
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
