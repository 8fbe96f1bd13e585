package keystore

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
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
func prepareHelper(helper *exec.Cmd) error {
	helper.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if address := os.Getenv(nobus.Variable); address != "" && !strings.HasPrefix(address, "autolaunch:") {
		return nil
	}
	socket := filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "bus")
	if _, err := os.Stat(socket); err != nil || !filepath.IsAbs(socket) {
		return errNoStore
	}
	helper.Env = append(os.Environ(), nobus.Variable+"=unix:path="+socket)
	return nil
}

// openSystem opens the user's default collection, whose name differs between
// GNOME, KDE and KeePassXC. It looks at the lock itself, because the library
// would raise a dialog at each of the agent's retries.
func openSystem(unlock bool) (ring, error) {
	bus, err := dbus.SessionBus()
	if err != nil {
		return nil, errNoStore
	}
	var collection dbus.ObjectPath
	err = bus.Object(secrets, "/org/freedesktop/secrets").
		Call("org.freedesktop.Secret.Service.ReadAlias", 0, "default").Store(&collection)
	var refusal dbus.Error
	if collection == "/" || errors.As(err, &refusal) && refusal.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return nil, errNoStore
	}
	if err != nil {
		return nil, err
	}
	object := bus.Object(secrets, collection)
	if isLocked(object) && !unlock {
		return nil, ErrLocked
	}
	// An object path escapes bytes as _5f, and the library wants the plain name.
	name, err := url.PathUnescape(strings.ReplaceAll(path.Base(string(collection)), "_", "%"))
	if err != nil {
		name = path.Base(string(collection))
	}
	ring, err := keyring.Open(keyring.Config{
		AllowedBackends:         []keyring.BackendType{keyring.SecretServiceBackend},
		ServiceName:             serviceName,
		LibSecretCollectionName: name,
	})
	if err != nil || !isLocked(object) {
		return ring, err
	}
	// Listing raises the dialog. Whether it was dismissed shows only in the lock.
	if _, _ = ring.Keys(); isLocked(object) {
		return nil, ErrLocked
	}
	return ring, nil
}

func isLocked(collection dbus.BusObject) bool {
	locked, err := collection.GetProperty("org.freedesktop.Secret.Collection.Locked")
	return err == nil && locked.Value() == true
}
