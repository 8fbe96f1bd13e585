package keystore

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"

	"github.com/99designs/keyring"
	"github.com/godbus/dbus"

	"jevctl/agent/store/keystore/nobus"
)

// System is this operating system's own store.
const System = SecretService

const secrets = "org.freedesktop.secrets"

// prepareHelper names the bus outright: left to guess, the library would launch
// a dbus-daemon and leave it running.
func prepareHelper(helper *exec.Cmd) {
	helper.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if address := os.Getenv(nobus.Variable); address != "" && !strings.HasPrefix(address, "autolaunch:") {
		return
	}
	address := "disabled:"
	if folder := os.Getenv("XDG_RUNTIME_DIR"); path.IsAbs(folder) {
		address = "unix:path=" + path.Join(folder, "bus")
	}
	helper.Env = append(os.Environ(), nobus.Variable+"="+address)
}

// callSystem uses the user's default collection, whose name differs between
// GNOME, KDE and KeePassXC. It looks at the lock itself, because the library
// would raise a dialog at each of the agent's retries.
func callSystem(r request) (string, error) {
	bus, err := dbus.SessionBus()
	if err != nil {
		return "", errNoStore
	}
	var collection dbus.ObjectPath
	err = bus.Object(secrets, "/org/freedesktop/secrets").
		Call("org.freedesktop.Secret.Service.ReadAlias", 0, "default").Store(&collection)
	if refusal, _ := errors.AsType[dbus.Error](err); collection == "/" || refusal.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return "", errNoStore
	} else if err != nil {
		return "", err
	}
	// An object path escapes bytes as _5f, and the library wants the plain name.
	name, err := url.PathUnescape(strings.ReplaceAll(path.Base(string(collection)), "_", "%"))
	if err != nil {
		name = path.Base(string(collection))
	}
	isLocked := func() bool {
		locked, err := bus.Object(secrets, collection).GetProperty("org.freedesktop.Secret.Collection.Locked")
		return err == nil && locked.Value() == true
	}
	if r.Unlock && isLocked() {
		// Listing raises the dialog. Whether it was dismissed shows only in the lock.
		_, _ = callLibrary(keyring.SecretServiceBackend, name, request{Op: opList})
	}
	if isLocked() {
		return "", ErrLocked
	}
	return callLibrary(keyring.SecretServiceBackend, name, r)
}
