//go:build unix

package cli

import "os/exec"

// passVerbatim has nothing to do: arguments arrive as they are.
func passVerbatim(*exec.Cmd, string) {}
