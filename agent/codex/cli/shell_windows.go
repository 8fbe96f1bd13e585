package cli

import (
	"os/exec"
	"syscall"
)

// passVerbatim hands cmd.exe the line as it is. Go would escape its quotes in a way that cmd.exe does not read.
func passVerbatim(cmd *exec.Cmd, line string) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: syscall.EscapeArg(cmd.Path) + ` /s /c "` + line + `"`}
}
