// Package version names this build, so that the command and the agent can tell
// when they come from different ones.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String returns the release, else the version that Go stamped, else "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
