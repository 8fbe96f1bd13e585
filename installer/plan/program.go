package plan

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
)

// setAside moves the program at path out of the way, and returns where it is now, or "".
// Windows lets a program that is running be renamed, but neither replaced nor deleted.
func setAside(path string) string {
	if filepath.Ext(path) != ".exe" {
		return ""
	}
	// The temporary folder may be on another drive.
	for _, folder := range []string{os.TempDir(), filepath.Dir(path)} {
		if aside := filepath.Join(folder, filepath.Base(path)+"."+rand.Text()+".old"); os.Rename(path, aside) == nil {
			return aside
		}
	}
	return ""
}

// removeSetAside deletes the earlier copies of the program at path that no longer run.
func removeSetAside(path string) {
	if filepath.Ext(path) != ".exe" {
		return
	}
	for _, folder := range []string{os.TempDir(), filepath.Dir(path)} {
		names, _ := fs.Glob(os.DirFS(folder), filepath.Base(path)+"*.old") // the pattern is valid
		for _, name := range names {
			_ = os.Remove(filepath.Join(folder, name))
		}
	}
}
