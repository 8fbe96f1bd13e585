package privacy

import (
	"path/filepath"
	"slices"

	"jevctl/agent/util/realpath"
)

// Excluded reports whether a thread that works in folder must send nothing,
// given privacy.exclude. Once that is set, an unknown folder ("") is excluded too.
// Links are followed on both sides and letter case is ignored.
func Excluded(exclude []string, folder string) bool {
	if len(exclude) == 0 {
		return false
	}
	resolved, ok := realpath.Resolve(folder)
	if !ok {
		return true
	}
	return slices.ContainsFunc(exclude, func(entry string) bool {
		entry = realpath.ExpandHome(entry)
		target, ok := realpath.Resolve(entry)
		return !ok || realpath.WithinFold(resolved, target) || realpath.WithinFold(filepath.Clean(folder), filepath.Clean(entry))
	})
}
