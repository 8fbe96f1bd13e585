package service

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

// statusField returns the first word of a line in /proc/PID/status.
func statusField(status []byte, name string) string {
	_, rest, _ := bytes.Cut(status, []byte("\n"+name+":\t"))
	return string(rest[:max(0, bytes.IndexAny(rest, " \t\n"))])
}

// programName is empty once the process has exited, reaped or not: a container
// often has nothing that reaps. Its last thread may still hold its files after
// the first has become a zombie.
func programName(pid int) string {
	status, _ := os.ReadFile(procFile(pid, "status"))
	if statusField(status, "State") == "Z" && statusField(status, "Threads") == "1" {
		return ""
	}
	first, _, _ := bytes.Cut(status, []byte("\n"))
	return strings.TrimPrefix(string(first), "Name:\t")
}

// codexProcesses lists this user's Codex processes, but for those known to use
// another home.
func codexProcesses(codexHome string) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !isCodex(programName(pid)) {
			continue
		}
		status, _ := os.ReadFile(procFile(pid, "status"))
		if statusField(status, "Uid") == strconv.Itoa(os.Getuid()) && !usesOtherHome(pid, codexHome) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func usesOtherHome(pid int, codexHome string) bool {
	environ, err := os.ReadFile(procFile(pid, "environ"))
	if len(environ) == 0 {
		return !errors.Is(err, fs.ErrPermission) // otherwise it is just starting or exiting, and holds no thread
	}
	var theirs string
	for variable := range strings.SplitSeq(string(environ), "\x00") {
		switch name, value, _ := strings.Cut(variable, "="); {
		case value == "":
		case name == "CODEX_HOME":
			theirs = value
		case name == "HOME" && theirs == "":
			theirs = filepath.Join(value, ".codex")
		}
	}
	if !filepath.IsAbs(theirs) {
		return false
	}
	a, _ := os.Stat(theirs)
	b, err := os.Stat(codexHome)
	return err == nil && !os.SameFile(a, b)
}
