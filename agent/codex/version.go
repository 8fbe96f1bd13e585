package codex

import (
	"fmt"
	"slices"
	"strings"
)

// OldestVersion is the oldest Codex that jevctl works with. Earlier ones lack the Interrupt
// hook, and before 0.149 the judge cannot run either.
const OldestVersion = "0.150.0"

// TooOld reports whether a version is below [OldestVersion]. A build from source, which
// calls itself 0.0.0, is not.
func TooOld(version string) bool {
	numbers := func(version string) []int {
		n := make([]int, 3)
		_, _ = fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2])
		return n
	}
	return slices.Max(numbers(version)) > 0 && slices.Compare(numbers(version), numbers(OldestVersion)) < 0
}

// Release is a version of Codex without its pre-release part: "0.178.0" for "0.178.0-alpha.3".
func Release(version string) string {
	release, _, _ := strings.Cut(version, "-")
	return release
}
