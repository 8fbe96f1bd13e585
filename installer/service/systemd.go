package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	kardianos "github.com/kardianos/service"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

const serviceUnit = `# Written by jevctl. To remove it, run: jevctl rollback
[Unit]
Description=jevctl agent
Requires=%[1]s.socket
After=%[1]s.socket
StartLimitIntervalSec=0

[Service]
ExecStart=%[2]s
Environment=%[3]s %[4]s
Restart=always
RestartSec=500ms
NotifyAccess=main
WatchdogSignal=SIGKILL
TimeoutStopSec=%[5]d
SyslogIdentifier=jevctl

[Install]
WantedBy=default.target
`

const socketUnit = `# Written by jevctl. It holds the port, so that calls wait while the agent restarts.
[Unit]
Description=jevctl proxy port

[Socket]
ListenStream=%s
TriggerLimitIntervalSec=0

[Install]
WantedBy=sockets.target
`

type systemd struct{ Service }

// unitFolder is where the library writes, whatever XDG_CONFIG_HOME says.
func unitFolder() string { return inUserHome(".config", "systemd", "user") }

func (d systemd) systemctl(ctx context.Context, args ...string) error {
	return d.run(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

func (d systemd) reachable(ctx context.Context) bool {
	// Without this variable systemctl finds no user manager, and need not be run.
	if os.Getenv("XDG_RUNTIME_DIR") == "" || kardianos.Platform() != "linux-systemd" {
		return false
	}
	searched, err := d.output(ctx, "systemctl", "--user", "show", "--property=UnitPath")
	// The list is quoted for a shell.
	unquoted := strings.NewReplacer(`\`, "", `"`, "").Replace
	return err == nil && filepath.IsAbs(unitFolder()) && strings.Contains(unquoted(searched), unquoted(unitFolder()))
}

func (d systemd) service() string { return d.name() + ".service" }
func (d systemd) socket() string  { return d.name() + ".socket" }

func (d systemd) serviceFile() File {
	command := unitWord(d.home.Binary()) + " agent run --service"
	if strings.ContainsAny(d.home.Binary(), `"'\`) || strings.ContainsFunc(d.home.Binary(), unicode.IsControl) {
		// systemd refuses such a program's name, however it is quoted.
		command = `/bin/sh -c 'exec "$$JEVCTL_HOME/bin/jevctl" agent run --service'`
	}
	return File{filepath.Join(unitFolder(), d.service()), fmt.Appendf(nil, serviceUnit, d.name(), command,
		unitWord("JEVCTL_HOME="+d.home.Dir), unitWord("CODEX_HOME="+d.home.Codex), int(stopGrace.Seconds()))}
}

func (d systemd) socketFile() File {
	return File{filepath.Join(unitFolder(), d.socket()), fmt.Appendf(nil, socketUnit, d.manifest.Address())}
}

// unitWord quotes text as one word in which systemd expands no specifier, and
// the library finds no template.
func unitWord(text string) string {
	return strings.NewReplacer("%", "%%", "{", `\x7b`).Replace(strconv.Quote(text))
}

func (d systemd) files() []File { return []File{d.serviceFile(), d.socketFile()} }

func (d systemd) install(ctx context.Context) error {
	socket := d.socketFile()
	moved := !socket.current()
	if moved {
		if err := d.stop(ctx); err != nil { // a listening socket keeps its old port
			return err
		}
		if err := home.WriteFile(socket.Path, socket.Data); err != nil {
			return err
		}
	}
	if service := d.serviceFile(); moved || !service.current() {
		if err := d.installUnit(service); err != nil {
			return fmt.Errorf("%s: %w", service.Path, err)
		}
	}
	return d.systemctl(ctx, "enable", "--no-reload", d.socket(), d.service())
}

// installUnit has kardianos/service install our own finished text. Its default
// units do not start at login, wait two minutes after a crash and quote nothing,
// and it could not show them in a dry run.
func (d systemd) installUnit(unit File) error {
	library, err := kardianos.New(nil, &kardianos.Config{
		Name:       d.name(),
		Executable: d.home.Binary(),
		Option:     kardianos.KeyValue{"UserService": true, "SystemdScript": string(unit.Data)},
	})
	if err != nil {
		return err
	}
	// The library looks for systemctl on our own PATH.
	defer os.Setenv("PATH", os.Getenv("PATH"))
	_ = os.Setenv("PATH", usercodex.Writable(d.home).SearchPath()) // fails only on a malformed name
	return errors.Join(remove(unit.Path), library.Install())       // it refuses to overwrite one
}

func (d systemd) active(ctx context.Context) bool {
	return d.systemctl(ctx, "is-active", d.socket()) == nil
}

func (d systemd) start(ctx context.Context) error { return d.systemctl(ctx, "start", d.service()) }

func (d systemd) restart(ctx context.Context) error { return d.systemctl(ctx, "restart", d.service()) }

// stop takes the socket too, or the next call would start the agent again.
func (d systemd) stop(ctx context.Context) error {
	for _, unit := range []File{d.socketFile(), d.serviceFile()} {
		if exists(unit) {
			if err := d.systemctl(ctx, "disable", "--now", "--no-reload", filepath.Base(unit.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// forget follows the removal of the units. It removes their links too, for when the manager could not be asked to.
func (d systemd) forget(ctx context.Context) error {
	err := errors.Join(remove(filepath.Join(unitFolder(), "default.target.wants", d.service())),
		remove(filepath.Join(unitFolder(), "sockets.target.wants", d.socket())))
	if d.reachable(ctx) {
		err = errors.Join(err, d.systemctl(ctx, "daemon-reload"))
		_ = d.systemctl(ctx, "reset-failed", d.service()) // a unit that ended badly stays listed; any other is unknown by now
	}
	return err
}

// NeedsLinger reports whether systemd would end the agent at the user's last
// logout, under a Codex left running in tmux.
func (s Service) NeedsLinger(ctx context.Context) bool {
	if s.Kind() != Systemd {
		return false
	}
	answer, err := s.output(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger")
	return err == nil && answer == "Linger=no"
}

// EnableLinger keeps the user's services running after logout.
func (s Service) EnableLinger(ctx context.Context) error {
	return hint.With(s.run(ctx, "loginctl", "--no-ask-password", "enable-linger"), "run `sudo loginctl enable-linger $USER`")
}
