//go:build unix

package verify

import "slices"

// shell is the command line that prints marker and then runs command. The
// variables are set inside the sandbox, since Codex may filter inherited ones.
func shell(marker, command string, env []string) []string {
	return slices.Concat([]string{"/usr/bin/env"}, env, []string{"/bin/sh", "-c", "echo " + marker + "\n" + command})
}

const (
	systemPython = "python3"
	venvPython   = "bin/python"
)
