// Package home says where jevctl keeps its files, and reads the install
// manifest. All that it creates is private to the user.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"jevctl/agent/util/hint"
)

// Home is jevctl's folder, beside the Codex home that it serves. Both paths are absolute.
type Home struct {
	Dir   string
	Codex string
}

// Locate follows CODEX_HOME and JEVCTL_HOME. The default lies inside Codex's
// home because Codex's sandbox never lets a command write there.
func Locate() (Home, error) {
	h := Home{Dir: os.Getenv("JEVCTL_HOME"), Codex: os.Getenv("CODEX_HOME")}
	if h.Codex == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return Home{}, hint.With(fmt.Errorf("cannot find Codex's home: %w", err), "set CODEX_HOME")
		}
		h.Codex = filepath.Join(user, ".codex")
	}
	if h.Dir == "" {
		h.Dir = cmp.Or(installedIn(), filepath.Join(h.Codex, "jevctl"))
	}
	var err error
	if h.Codex, err = filepath.Abs(h.Codex); err != nil {
		return Home{}, err
	}
	h.Dir, err = filepath.Abs(h.Dir)
	return h, err
}

// installedIn returns the home whose own copy of jevctl this process is, or "".
// Codex starts that copy for hooks, and does not know JEVCTL_HOME.
func installedIn() string {
	self, err := os.Executable()
	h := Home{Dir: filepath.Dir(filepath.Dir(self))}
	if err != nil || self != h.Binary() {
		return ""
	}
	if _, err := os.Stat(h.Manifest()); err != nil {
		return ""
	}
	return h.Dir
}

// Path joins names onto the home.
func (h Home) Path(names ...string) string {
	return filepath.Join(h.Dir, filepath.Join(names...))
}

// Config is the settings file.
func (h Home) Config() string { return h.Path("config.toml") }

// CodexConfig is Codex's own settings file.
func (h Home) CodexConfig() string { return filepath.Join(h.Codex, "config.toml") }

// Manifest is the install manifest.
func (h Home) Manifest() string { return h.Path("install.json") }

// Backups holds the files as they were before each change.
func (h Home) Backups() string { return h.Path("backups") }

// Records holds the record log.
func (h Home) Records() string { return h.Path("records") }

// Log is the agent's current log file.
func (h Home) Log() string { return h.Path("logs", "agent.log") }

// Socket is the agent's control socket.
func (h Home) Socket() string { return h.Path("agent.sock") }

// AgentLock is held by the agent or forwarder, and only while it has the port.
func (h Home) AgentLock() string { return h.Path("agent.lock") }

// Binary is the copy of jevctl that the service and the hooks run.
func (h Home) Binary() string {
	if runtime.GOOS == "windows" {
		return h.Path("bin", "jevctl.exe")
	}
	return h.Path("bin", "jevctl")
}
