package keystore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/99designs/keyring"

	"jevctl/agent/store/home"
)

// serviceName is what the key is filed under in the system's store.
const serviceName = "jevctl"

type operation string

const (
	opGet    operation = "get"
	opSet    operation = "set"
	opRemove operation = "remove"
)

// request is one call on a backend.
type request struct {
	Op      operation `json:"op"`
	Account string    `json:"account"`
	Key     string    `json:"key,omitempty"`
	Unlock  bool      `json:"unlock,omitzero"` // a locked store may ask the user
}

// ring is the part of keyring.Keyring that we use.
type ring interface {
	Get(account string) (keyring.Item, error)
	Set(item keyring.Item) error
	Remove(account string) error
}

func (r request) apply(ring ring) (key string, err error) {
	var item keyring.Item
	switch r.Op {
	case opGet:
		item, err = ring.Get(r.Account)
	case opSet:
		err = ring.Set(keyring.Item{Key: r.Account, Data: []byte(r.Key)})
	case opRemove:
		err = ring.Remove(r.Account)
	}
	if errors.Is(err, keyring.ErrKeyNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", ErrNoKey
	}
	return string(item.Data), err
}

// callFile serves a request from the file backend in dir.
func callFile(dir string, r request) (string, error) {
	r.Account = "typesafe"
	if r.Op != opSet {
		return applyInFolder(dir, r)
	}
	// The library writes in place, so a full disk would lose the earlier key.
	staging, err := os.MkdirTemp(dir, "new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if _, err := applyInFolder(staging, r); err != nil {
		return "", err
	}
	sealed, err := os.ReadFile(filepath.Join(staging, r.Account))
	if err != nil {
		return "", err
	}
	return "", home.WriteFile(filepath.Join(dir, r.Account), sealed)
}

func applyInFolder(dir string, r request) (string, error) {
	ring, err := keyring.Open(keyring.Config{
		AllowedBackends: []keyring.BackendType{keyring.FileBackend},
		FileDir:         dir,
		// The service must read the key unattended, so no passphrase could be a
		// secret. The file's mode is its only protection, and `key set` says so.
		FilePasswordFunc: keyring.FixedStringPrompt(serviceName),
	})
	if err != nil {
		return "", err
	}
	return r.apply(ring)
}
