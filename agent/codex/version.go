package codex

import "strings"

// Release is a version of Codex without its pre-release part: "0.178.0" for "0.178.0-alpha.3".
func Release(version string) string {
	release, _, _ := strings.Cut(version, "-")
	return release
}
