package service

import (
	"os"

	"golang.org/x/sys/unix"
)

// programName is empty once the process has exited.
func programName(pid int) string {
	const zombie = 5 // SZOMB
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || process.Proc.P_stat == zombie {
		return ""
	}
	return unix.ByteSliceToString(process.Proc.P_comm[:])
}

// codexProcesses lists this user's Codex processes, whatever home they use.
func codexProcesses(string) []int {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	var pids []int
	for _, process := range processes {
		if pid := int(process.Proc.P_pid); isCodex(programName(pid)) {
			pids = append(pids, pid)
		}
	}
	return pids
}
