package keystore

import (
	"os/exec"

	"github.com/99designs/keyring"
)

// System is this operating system's own store.
const System = WinCred

func prepareHelper(*exec.Cmd) {}

func callSystem(r request) (string, error) {
	return callLibrary(keyring.WinCredBackend, "", r)
}
