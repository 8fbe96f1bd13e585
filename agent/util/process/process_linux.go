package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Find returns the process with that id.
func Find(pid int) Process {
	p, _ := read(pid)
	return p
}

// List returns this user's processes.
func List() (all []Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name()) // the other entries give 0, which no process has
		if p, user := read(pid); user == strconv.Itoa(os.Getuid()) {
			all = append(all, p)
		}
	}
	return all
}

func read(pid int) (p Process, user string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) string {
		_, rest, _ := strings.Cut("\n"+string(status), "\n"+name+":\t")
		return rest[:max(0, strings.IndexAny(rest, "\t\n"))]
	}
	// A container often has nothing that reaps. But a last thread may still hold
	// the process's files after the first has become a zombie.
	if err != nil || strings.HasPrefix(field("State"), "Z") && field("Threads") == "1" {
		return Process{}, ""
	}
	parent, _ := strconv.Atoi(field("PPid"))
	return Process{pid, parent, field("Name")}, field("Uid")
}

// Path is a process's program, also if an upgrade has since replaced that file.
func Path(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return strings.TrimSuffix(path, " (deleted)")
}
