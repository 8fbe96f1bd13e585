package usercodex

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// processInfo returns a process's program and its parent's id, or zero values.
func processInfo(pid int) (path string, parentID int) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return "", 0
	}
	defer windows.Close(process)
	name := make([]uint16, windows.MAX_LONG_PATH)
	if size := uint32(len(name)); windows.QueryFullProcessImageName(process, 0, &name[0], &size) == nil {
		path = windows.UTF16ToString(name[:size])
	}
	var basic windows.PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil) == nil {
		parentID = int(basic.InheritedFromUniqueProcessId)
	}
	return path, parentID
}
