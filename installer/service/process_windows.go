package service

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// detached gives the process a console that is never shown, which its children share.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

// terminate kills: Windows has no signal for a process on another console.
// Codex sends a call again if its stream is cut.
func terminate(p *os.Process) error { return p.Kill() }

// programs returns the program's name of each running process.
func programs() map[int]string {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer windows.Close(snapshot)
	names := map[int]string{}
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		names[int(entry.ProcessID)] = windows.UTF16ToString(entry.ExeFile[:])
	}
	return names
}

// programName is empty once the process has exited.
func programName(pid int) string { return programs()[pid] }

// codexProcesses lists all Codex processes, whatever user or home they have.
func codexProcesses(string) []int {
	var pids []int
	for pid, name := range programs() {
		if isCodex(name) {
			pids = append(pids, pid)
		}
	}
	return pids
}
