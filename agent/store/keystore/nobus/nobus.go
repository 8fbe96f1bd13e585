// Package nobus keeps the keyring library off D-Bus while the program starts.
//
// That library dials the session bus from init functions, with no deadline: a
// stalled bus would hang every command before main, and with no bus each start
// would leak a dbus-daemon. This package hides the address first, in every
// process but the keyring helper.
//
// It must import nothing but os. Go then initialises it ahead of os/exec, and
// so ahead of the library; a test in keystore pins that order.
package nobus

import "os"

const (
	// Variable names the session bus.
	Variable = "DBUS_SESSION_BUS_ADDRESS"
	// HelperArgument is the only argument of the process that may use the bus.
	HelperArgument = "keyring-helper"
)

var address string

func init() {
	address = os.Getenv(Variable)
	if !InHelper() {
		_ = os.Setenv(Variable, "disabled:") // fails only on a malformed name
	}
}

// InHelper reports whether this process was started as the keyring helper.
func InHelper() bool { return len(os.Args) == 2 && os.Args[1] == HelperArgument }

// Restore puts the variable back as it was, for child processes to inherit.
// Call it once the keyring library has been initialised.
func Restore() {
	if address != "" {
		_ = os.Setenv(Variable, address)
	} else {
		_ = os.Unsetenv(Variable)
	}
}
