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

// The operations of a request.
const (
	opGet    = "get"
	opSet    = "set"
	opRemove = "remove"
	opList   = "list"
)

// request is one call on a backend.
type request struct {
	Op      string `json:"op"`
	Account string `json:"account"`
	Key     string `json:"key,omitempty"`
	Unlock  bool   `json:"unlock,omitzero"` // a locked store may ask the user
}

// callLibrary serves a request from one of the library's backends. place is its folder or collection.
func callLibrary(backend keyring.BackendType, place string, r request) (string, error) {
	ring, err := keyring.Open(keyring.Config{
		AllowedBackends: []keyring.BackendType{backend}, ServiceName: serviceName,
		FileDir: place, LibSecretCollectionName: place,
		// The service must read the key unattended, so no passphrase could be a
		// secret. The file's mode is its only protection, and `key set` says so.
		FilePasswordFunc: keyring.FixedStringPrompt(serviceName),
	})
	if err != nil {
		return "", err
	}
	var item keyring.Item
	switch r.Op {
	case opGet:
		item, err = ring.Get(r.Account)
	case opSet:
		err = ring.Set(keyring.Item{Key: r.Account, Data: []byte(r.Key)})
	case opRemove:
		err = ring.Remove(r.Account)
	case opList:
		_, err = ring.Keys()
	}
	if errors.Is(err, keyring.ErrKeyNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", ErrNoKey
	}
	return string(item.Data), err
}

// callFile serves a request from the file backend in dir.
func callFile(dir string, r request) (string, error) {
	if r.Account = "typesafe"; r.Op != opSet {
		return callLibrary(keyring.FileBackend, dir, r)
	}
	// The library writes in place, so a full disk would lose the earlier key.
	staging, err := os.MkdirTemp(dir, "new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if _, err := callLibrary(keyring.FileBackend, staging, r); err != nil {
		return "", err
	}
	sealed, err := os.ReadFile(filepath.Join(staging, r.Account))
	if err != nil {
		return "", err
	}
	return "", home.WriteFile(filepath.Join(dir, r.Account), sealed)
}
