package usercodex

import (
	"fmt"
	"os"
	"strings"
)

// processInfo returns a process's program and its parent's id, or zero values.
func processInfo(pid int) (path string, parentID int) {
	path, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parentID)
	// An upgrade has replaced the file under the running process.
	return strings.TrimSuffix(path, " (deleted)"), parentID
}
