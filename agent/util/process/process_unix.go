//go:build unix

package process

import (
	"os"
	"syscall"
)

// Detached makes a new process outlive this one's terminal.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Terminate asks p to exit.
func Terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }

func finder() func(pid int) Process { return Find }
