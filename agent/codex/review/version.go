package review

import (
	"slices"
	"strings"
)

// Series returns the releases of Codex whose reviews were captured and tested.
func Series() []string { return []string{"0.156", "0.177"} }

// Tested reports whether a version of Codex, such as "0.177.4", is in one of those series.
func Tested(version string) bool {
	return slices.ContainsFunc(Series(), func(series string) bool { return strings.HasPrefix(version, series+".") })
}

// ReusesApprovals reports whether that version may run an approved command again outside
// the sandbox with no second review. It does so only under an approval policy other than "on-request".
func ReusesApprovals(version string) bool { return strings.HasPrefix(version, "0.156.") }
