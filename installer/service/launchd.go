package service

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	kardianos "github.com/kardianos/service"
)

const propertyList = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by jevctl. To remove it, run: jevctl rollback -->
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array><string>%s</string><string>%s</string></array>
	<key>EnvironmentVariables</key>
	<dict>
		<key>JEVCTL_HOME</key><string>%s</string>
		<key>CODEX_HOME</key><string>%s</string>
	</dict>
	<key>StandardErrorPath</key><string>%s</string>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><true/>
	<key>ThrottleInterval</key><integer>1</integer>
	<key>ExitTimeOut</key><integer>%d</integer>
	<key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`

type launchd struct{ Service }

// inAccountHome reports whether $HOME is the account's own. launchd and the
// Task Scheduler know of no other.
func inAccountHome() bool {
	account, err := user.Current()
	return err == nil && filepath.Clean(account.HomeDir) == inUserHome()
}

func launchctl(ctx context.Context, args ...string) error {
	_, err := run(ctx, "launchctl", args...)
	return err
}

func loginDomain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func (d launchd) target() string { return loginDomain() + "/" + d.name() }

func (launchd) reachable(ctx context.Context) bool {
	return inAccountHome() && launchctl(ctx, "print", loginDomain()) == nil
}

func (d launchd) file() File {
	return File{inUserHome("Library", "LaunchAgents", d.name()+".plist"), fmt.Appendf(nil, propertyList,
		d.name(), xmlText(d.home.Binary()), strings.Join(agentArguments(), "</string><string>"),
		xmlText(d.home.Dir), xmlText(d.home.Codex), xmlText(d.crashLog()), int(stopGrace.Seconds()))}
}

func (d launchd) files() []File { return []File{d.file()} }

func (d launchd) install(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(d.crashLog()), 0o700); err != nil {
		return err
	}
	if !d.file().current() {
		if err := d.unload(ctx); err != nil { // launchd reads the file only as it loads the job
			return err
		}
		if err := d.replace(d.file()); err != nil {
			return err
		}
	}
	return launchctl(ctx, "enable", d.target())
}

func (d launchd) active(ctx context.Context) bool { return launchctl(ctx, "print", d.target()) == nil }

func (d launchd) start(ctx context.Context) error {
	if d.active(ctx) {
		return launchctl(ctx, "kickstart", d.target())
	}
	return d.withLibrary(d.file(), kardianos.Service.Start)
}

func (d launchd) restart(ctx context.Context) error {
	return launchctl(ctx, "kickstart", "-k", d.target())
}

func (d launchd) stop(ctx context.Context) error {
	if err := d.unload(ctx); err != nil {
		return err
	}
	return launchctl(ctx, "disable", d.target())
}

func (d launchd) unload(ctx context.Context) error {
	if !d.active(ctx) {
		return nil
	}
	return launchctl(ctx, "bootout", d.target())
}

func (d launchd) uninstall(context.Context) error { return remove(d.file().Path) }
