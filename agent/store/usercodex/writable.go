package usercodex

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/writable"
)

// Writable returns the temporary folders, those that Codex's config names as projects or as writable, and
// those that [RememberWritable] has noted. One that holds the user's home, Codex's or the system's programs is spared.
func Writable(h home.Home) writable.Folders {
	config, _ := ReadConfig(h) // Codex does not start with one that cannot be read
	listed := slices.AppendSeq(append(config.WritableRoots, os.TempDir(), "/tmp"), maps.Keys(config.ProjectTrust))
	// An administrator's shell starts in System32, where schtasks and reg are.
	return writable.New(listed, notes(h), realpath.ExpandHome("~"), h.Codex, "/usr/bin", filepath.Join(os.Getenv("SystemRoot"), "System32"))
}

// RememberWritable notes the folders that a thread can write. Only its history names those
// of --add-dir or of a profile, and what it leaves there outlasts it.
func RememberWritable(h home.Home, folders []string) error { return notes(h).Add(folders...) }

func notes(h home.Home) writable.Notes { return writable.Notes(h.Path("writable")) }
