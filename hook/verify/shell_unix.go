//go:build unix

package verify

import (
	"os/exec"
	"slices"
	"syscall"
)

const (
	systemPython = "python3"
	venvPython   = "bin/python"
)

// wrapper prints the marker and runs the command. In a network of its own, Codex's proxy
// would only turn away a test's requests to itself. Codex kills an interrupted hook
// outright, so a watchdog ends the check when our end of its stdin closes.
const wrapper = `if [ -n "$2" ]; then
	network=$(readlink /proc/self/ns/net) && [ "$network" != "$2" ] || exit 1
	unset $(env | grep -io '^[a-z_]*proxy=' | tr -d =)
fi
exec 3<&0 </dev/null
{ read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 &
echo "$1"
cd "$3" && exec /bin/sh -c "$4" 3<&-`

// shell is the command line that prints marker and then runs command in dir, unless it finds
// itself in the network namespace avoid. The variables are set inside the sandbox, since Codex may filter inherited ones.
func shell(marker, avoid, dir, command string, env []string) []string {
	return slices.Concat([]string{"/usr/bin/env"}, env, []string{"/bin/sh", "-c", wrapper, "check", marker, avoid, dir, command})
}

// tether makes all that cmd starts end with it. A signal to `codex sandbox`
// alone would leave the sandboxed processes running.
func tether(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	_, err := cmd.StdinPipe() // open until Wait returns
	return err
}
