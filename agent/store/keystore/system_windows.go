package keystore

import (
	"os/exec"

	"github.com/99designs/keyring"
)

// System is this operating system's own store.
const System = WinCred

func prepareHelper(*exec.Cmd) error { return nil }

func openSystem(bool) (ring, error) {
	return keyring.Open(keyring.Config{
		AllowedBackends: []keyring.BackendType{keyring.WinCredBackend},
		ServiceName:     serviceName,
	})
}
