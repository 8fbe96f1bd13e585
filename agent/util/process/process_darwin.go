package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// Find returns the process with that id.
func Find(pid int) Process {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return Process{}
	}
	return Process{pid, int(info.Eproc.Ppid), unix.ByteSliceToString(info.Proc.P_comm[:])}
}

// List returns this user's processes.
func List() (all []Process) {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	for _, info := range infos {
		all = append(all, Find(int(info.Proc.P_pid)))
	}
	return all
}

// Path is a process's program.
func Path(pid int) string {
	// The count of arguments comes first, in four bytes, and then the program's path.
	arguments, _ := unix.SysctlRaw("kern.procargs2", pid)
	return unix.ByteSliceToString(arguments[min(4, len(arguments)):])
}
