package keystore

import (
	"errors"
	"os/exec"

	security "github.com/zalando/go-keyring"
)

// System is this operating system's own store.
const System = Keychain

func prepareHelper(*exec.Cmd) {}

// callSystem reaches the Keychain through /usr/bin/security. The keyring
// library's own backend needs cgo, and is silently left out without it.
func callSystem(r request) (key string, err error) {
	switch r.Op {
	case opGet:
		key, err = security.Get(serviceName, r.Account)
	case opSet:
		err = security.Set(serviceName, r.Account, r.Key)
	case opRemove:
		err = security.Delete(serviceName, r.Account)
	}
	const interactionNotAllowed = 36 // the low byte of errSecInteractionNotAllowed
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == interactionNotAllowed {
		err = ErrLocked
	} else if errors.Is(err, security.ErrNotFound) {
		err = ErrNoKey
	}
	return key, err
}
