package verify

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"jevctl/agent/home"
)

// tempPrefix starts the name of a check's temporary folder, within its project's cache.
const tempPrefix = "tmp"

func cachesDir(h home.Home) string { return h.Path("cache") }

// PruneCaches deletes the build caches of projects that were not verified for a
// month, and the temporary folders of checks that were killed.
func PruneCaches(h home.Home) {
	const day = 24 * time.Hour
	// Making a temporary folder renews the time of the cache around it.
	for pattern, age := range map[string]time.Duration{"*": 30 * day, "*/" + tempPrefix + "*": day} {
		names, _ := fs.Glob(os.DirFS(cachesDir(h)), pattern) // only a bad pattern is an error
		for _, name := range names {
			dir := filepath.Join(cachesDir(h), name)
			if info, err := os.Lstat(dir); err == nil && time.Since(info.ModTime()) > age {
				discard(dir)
			}
		}
	}
}

// discard deletes scratch files. What it cannot delete goes with its task or its cache.
func discard(dir string) { _ = home.RemoveAll(dir) }
