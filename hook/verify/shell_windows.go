package verify

import (
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/windows"
)

// shell is the command line that prints marker and then runs command in dir. The
// variables are set inside the sandbox, since Codex may filter inherited ones.
func shell(marker, _, dir, command string, env []string) []string {
	var script strings.Builder
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		script.WriteString("$env:" + name + "='" + strings.ReplaceAll(value, "'", "''") + "';")
	}
	script.WriteString("echo " + marker + "; Set-Location -ErrorAction Stop -LiteralPath '" + strings.ReplaceAll(dir, "'", "''") + "'; cmd /d /c '" + strings.ReplaceAll(command, "'", "''") + "'; exit $LASTEXITCODE")
	return []string{"powershell", "-NoProfile", "-NonInteractive", "-Command", script.String()}
}

const (
	systemPython = "python"
	venvPython   = `Scripts\python.exe`
)

// tether makes all that cmd starts end with it.
func tether(cmd *exec.Cmd) error {
	cmd.Cancel = func() error {
		system, err := windows.GetSystemDirectory() // not the PATH, which may lead into the project
		if err != nil {
			return err
		}
		return exec.Command(system+`\taskkill.exe`, "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return nil
}
