package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"jevctl/agent/store/home"
)

const propertyList = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- Written by jevctl. To remove it, run: jevctl rollback -->
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array><string>%s</string><string>service</string><string>supervise</string><string>%s</string><string>%s</string></array>
	<key>EnvironmentVariables</key>
	<dict>
		<key>JEVCTL_HOME</key><string>%[3]s</string>
		<key>CODEX_HOME</key><string>%[4]s</string>
	</dict>
	<key>StandardErrorPath</key><string>%[5]s</string>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><true/>
	<key>ThrottleInterval</key><integer>1</integer>
	<key>ExitTimeOut</key><integer>%d</integer>
	<key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`

// launchd runs our supervisor, since it would not notice a frozen agent itself. Every call
// names the login's domain. The library's `load` would take that of the caller's session.
type launchd struct{ Service }

func (d launchd) launchctl(ctx context.Context, args ...string) error {
	return d.run(ctx, "launchctl", args...)
}

func loginDomain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func (d launchd) target() string { return loginDomain() + "/" + d.name() }

func (d launchd) reachable(ctx context.Context) bool {
	return inAccountHome() && d.launchctl(ctx, "print", loginDomain()) == nil
}

func (d launchd) file() File {
	return File{inUserHome("Library", "LaunchAgents", d.name()+".plist"), fmt.Appendf(nil, propertyList,
		d.name(), xmlText(d.home.Binary()), xmlText(d.home.Dir), xmlText(d.home.Codex),
		xmlText(d.crashLog()), int(supervisorGrace.Seconds()))}
}

func (d launchd) files() []File { return []File{d.file()} }

func (d launchd) install(ctx context.Context) error {
	_ = os.MkdirAll(filepath.Dir(d.crashLog()), 0o700) // it is there, unless the home is new and so writable
	if file := d.file(); !file.current() {
		if err := home.WriteFile(file.Path, file.Data); err != nil {
			return err
		}
		if err := d.unload(ctx); err != nil { // launchd reads the file only as it loads the job
			return err
		}
	}
	return d.launchctl(ctx, "enable", d.target())
}

func (d launchd) active(ctx context.Context) bool {
	return d.launchctl(ctx, "print", d.target()) == nil
}

func (d launchd) start(ctx context.Context) error {
	// A job that is loaded but cannot be started is on its way out.
	if d.active(ctx) && d.launchctl(ctx, "kickstart", d.target()) == nil {
		return nil
	}
	return d.restart(ctx)
}

// restart loads the job anew. After `kickstart -k` the old agent might still be the one that answers.
func (d launchd) restart(ctx context.Context) error {
	if err := d.unload(ctx); err != nil {
		return err
	}
	return d.launchctl(ctx, "bootstrap", loginDomain(), d.file().Path)
}

func (d launchd) stop(ctx context.Context) error {
	return errors.Join(d.launchctl(ctx, "disable", d.target()), d.unload(ctx))
}

// unload waits for the label to go. It lingers after bootout, and cannot be loaded until then.
func (d launchd) unload(ctx context.Context) error {
	if !d.active(ctx) {
		return nil
	}
	const inProgress = 36
	err := d.launchctl(ctx, "bootout", d.target())
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != inProgress) && d.active(ctx) {
		return err
	}
	if !await(ctx, func(ctx context.Context) bool { return !d.active(ctx) && ctx.Err() == nil }) {
		return fmt.Errorf("launchd has not let go of %s", d.target())
	}
	return nil
}
