package service

import (
	"os/user"
	"path/filepath"
	"runtime"
)

// The tests build jevctl with another file in place of this one, so that the
// managers of macOS and Windows run on Linux against stand-ins for their tools.

func system() string { return runtime.GOOS }

// inAccountHome reports whether $HOME is the account's own. launchd and the
// Task Scheduler know of no other.
func inAccountHome() bool {
	account, err := user.Current()
	return err == nil && filepath.Clean(account.HomeDir) == inUserHome()
}
