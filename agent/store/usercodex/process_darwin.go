package usercodex

import "golang.org/x/sys/unix"

// processInfo returns a process's program and its parent's id, or zero values.
func processInfo(pid int) (path string, parentID int) {
	// The count of arguments comes first, in four bytes, and then the program's path.
	if arguments, err := unix.SysctlRaw("kern.procargs2", pid); err == nil && len(arguments) > 4 {
		path = unix.ByteSliceToString(arguments[4:])
	}
	if process, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
		parentID = int(process.Eproc.Ppid)
	}
	return path, parentID
}
