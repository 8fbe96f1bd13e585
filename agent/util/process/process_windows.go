package process

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Detached gives a new process a console that is never shown, which its children share.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

// Terminate kills: Windows has no signal for a process on another console.
// Codex sends a call again if its stream is cut.
func Terminate(p *os.Process) error { return p.Kill() }

// Find returns the process with that id.
func Find(pid int) Process { return finder()(pid) }

// finder is Find for several ids, since each listing takes milliseconds.
func finder() func(pid int) Process {
	all := map[int]Process{}
	for _, p := range List() {
		all[p.ID] = p
	}
	return func(pid int) Process { return all[pid] }
}

// List returns the processes of all users.
func List() (all []Process) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer windows.Close(snapshot)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		all = append(all, Process{int(entry.ProcessID), int(entry.ParentProcessID), windows.UTF16ToString(entry.ExeFile[:])})
	}
	return all
}

// Path is a process's program.
func Path(pid int) string {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return ""
	}
	defer windows.Close(process)
	name := make([]uint16, windows.MAX_LONG_PATH)
	_ = windows.QueryFullProcessImageName(process, 0, &name[0], new(uint32(len(name)))) // a failure leaves it empty
	return windows.UTF16ToString(name)
}
