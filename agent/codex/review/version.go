package review

import "fmt"

// OldestVersion is the first release of Codex whose reviews may be answered through the proxy.
const OldestVersion = "0.156"

// release returns 177 for "0.177.4", a higher number for any later version, and 0 for what is no version.
func release(version string) int {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return 0
	}
	return major*1000 + minor
}

// Supported reports whether a version of Codex, such as "0.177.4", is OldestVersion or later.
// A later one must still lay out its review as expected, under a policy that the user approved.
func Supported(version string) bool { return release(version) >= release(OldestVersion) }

// MayReuseApprovals is false for the versions that were seen to review a command again before running
// it outside the sandbox. Under the approval policy "on-request", no version runs one again by itself.
func MayReuseApprovals(version string) bool { return release(version) < 166 || release(version) > 177 }
