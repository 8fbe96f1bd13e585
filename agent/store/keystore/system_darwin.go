package keystore

import (
	"errors"
	"os/exec"

	"github.com/99designs/keyring"
	security "github.com/zalando/go-keyring"
)

// System is this operating system's own store.
const System = Keychain

func prepareHelper(*exec.Cmd) error { return nil }

func openSystem(bool) (ring, error) { return keychain{}, nil }

// keychain reaches the Keychain through /usr/bin/security. The keyring
// library's own backend needs cgo, and is silently left out without it.
type keychain struct{}

func (keychain) Get(account string) (keyring.Item, error) {
	key, err := security.Get(serviceName, account)
	return keyring.Item{Data: []byte(key)}, keychainError(err)
}

func (keychain) Set(item keyring.Item) error {
	return keychainError(security.Set(serviceName, item.Key, string(item.Data)))
}

func (keychain) Remove(account string) error {
	return keychainError(security.Delete(serviceName, account))
}

func keychainError(err error) error {
	const interactionNotAllowed = 36 // the low byte of errSecInteractionNotAllowed
	var exit *exec.ExitError
	switch {
	case errors.Is(err, security.ErrNotFound):
		return ErrNoKey
	case errors.As(err, &exit) && exit.ExitCode() == interactionNotAllowed:
		return ErrLocked
	}
	return err
}
