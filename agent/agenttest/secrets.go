package agenttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// busConfig names no service folder, so the bus can start nothing by itself.
const busConfig = `<busconfig><type>session</type><listen>%s</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

// Bus is a private session bus, on which a real GNOME keyring can run.
type Bus struct {
	// Address is the value of DBUS_SESSION_BUS_ADDRESS.
	Address string

	m       *Machine
	keyring *Process
}

// Need skips the test unless all these programs are installed.
func Need(t TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "the program "+program)
		}
	}
}

// StartBus gives the machine a session bus with nothing on it.
func (m *Machine) StartBus() *Bus {
	m.t.Helper()
	Need(m.t, "dbus-run-session", "dbus-send", "gnome-keyring-daemon")
	runtime, config := filepath.Join(m.Dir, "run"), filepath.Join(m.Dir, "bus.conf")
	check(m.t, os.MkdirAll(runtime, 0o700))
	b := &Bus{Address: "unix:path=" + filepath.Join(runtime, "bus"), m: m}
	m.WriteFile(config, fmt.Sprintf(busConfig, b.Address))
	m.Start(m.Command("dbus-run-session", "--config-file", config, "--", "sleep", "infinity"))
	m.Env = append(m.Env, "DBUS_SESSION_BUS_ADDRESS="+b.Address)
	Eventually(m.t, "the bus", func() bool { return b.send("org.freedesktop.DBus", "/", "org.freedesktop.DBus.GetId").ExitCode == 0 })
	return b
}

func (b *Bus) send(destination string, args ...string) Result {
	return b.m.Run("dbus-send", append([]string{"--session", "--print-reply", "--dest=" + destination}, args...)...)
}

func (b *Bus) secrets(method string, args ...string) Result {
	return b.send("org.freedesktop.secrets", append([]string{"/org/freedesktop/secrets", "org.freedesktop.Secret.Service." + method}, args...)...)
}

// Unlock starts the keyring with its password, as a login does, and returns its process.
func (b *Bus) Unlock() *Process {
	b.m.t.Helper()
	if b.keyring != nil {
		b.keyring.Kill()
	}
	cmd := b.m.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	cmd.Stdin = strings.NewReader("made-up password")
	b.keyring = b.m.Start(cmd)
	Eventually(b.m.t, "the keyring", func() bool {
		if b.keyring.Exited() {
			b.m.t.Fatalf("the keyring ended: %s", b.keyring.Wait())
		}
		return strings.Contains(b.secrets("ReadAlias", "string:default").Stdout, "/login")
	})
	return b.keyring
}

// Lock locks the keyring.
func (b *Bus) Lock() {
	b.m.t.Helper()
	if result := b.secrets("Lock", "array:objpath:/org/freedesktop/secrets/collection/login"); result.ExitCode != 0 {
		b.m.t.Fatalf("lock the keyring: %s", result)
	}
}
