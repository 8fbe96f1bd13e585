// Package keystore keeps the TypeSafe key, and is the keyring library's only
// importer.
//
// The key lives in exactly one backend, recorded when it is stored, so the
// command and the service never look in different places. The operating
// system's store is reached only from a short-lived helper process that is
// killed at a deadline: however that store fails, it cannot hang the caller.
package keystore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// Backend names a place where the key can be kept.
type Backend string

// The backends. Each operating system has File and one of the others.
const (
	SecretService Backend = "secret-service"
	Keychain      Backend = "keychain"
	WinCred       Backend = "wincred"
	File          Backend = "file"
)

// Variable overrides the stored key for a foreground agent and for offline
// commands. The service is started without it.
const Variable = "TYPESAFE_API_KEY"

// Errors that a caller can act on.
var (
	ErrNoKey  = errors.New("no TypeSafe key is stored")
	ErrLocked = errors.New("the keyring is locked")
	// ErrLeftBehind means that Set stored the new key, which is now in use.
	ErrLeftBehind = errors.New("the earlier key could not be removed")
)

const (
	storeOne   = "store one with `jevctl key set`"
	storeAgain = "store the key again with `jevctl key set`"
)

// Store is the key of one jevctl home.
type Store struct {
	// Dir is the jevctl home.
	Dir string
	// Prompt lets a locked keyring show its unlock dialog. Leave it off unless
	// someone is there to answer.
	Prompt bool
}

const entryVersion = 1

// entry records where the key is. It holds nothing secret.
type entry struct {
	Version  int       `json:"version"`
	Backend  Backend   `json:"backend"`
	StoredAt time.Time `json:"stored_at"` // differs for each key, which is how a Source notices a new one
}

func (s Store) folder() string    { return filepath.Join(s.Dir, "key") }
func (s Store) entryFile() string { return filepath.Join(s.folder(), "backend.json") }

// Backend returns where the key is, or ErrNoKey, without touching the keyring.
func (s Store) Backend() (Backend, error) {
	e, err := s.entry()
	return e.Backend, err
}

func (s Store) entry() (e entry, err error) {
	switch err = home.ReadJSON(s.entryFile(), &e, &e.Version, entryVersion); {
	case errors.Is(err, fs.ErrNotExist):
		return entry{}, hint.With(ErrNoKey, storeOne)
	case err != nil:
		return entry{}, hint.With(err, storeAgain)
	case e.Backend.check() != nil:
		return entry{}, hint.With(fmt.Errorf("%s: %w", s.entryFile(), e.Backend.check()), storeAgain)
	}
	return e, nil
}

func (b Backend) check() error {
	if b != File && b != System {
		return fmt.Errorf("this system has no keyring backend %q, only %q and %q", b, System, File)
	}
	return nil
}

// Choose returns the backend for a new key: the one that the keyring.backend
// setting names, or else the operating system's, or File where it has none. A
// store that exists but fails is an error, never a reason to use a file.
func (s Store) Choose(ctx context.Context, setting string) (Backend, error) {
	if named := Backend(setting); named != "" {
		return named, hint.With(named.check(), "change it with `jevctl config set keyring.backend NAME`")
	}
	_, err := s.call(ctx, System, request{Op: opGet})
	switch recorded, _ := s.Backend(); {
	case errors.Is(err, errNoStore) && recorded != System:
		return File, nil
	case err == nil, errors.Is(err, ErrNoKey):
		return System, nil
	}
	return "", err
}

// Get returns the stored key.
func (s Store) Get(ctx context.Context) (string, error) {
	backend, err := s.Backend()
	if err != nil {
		return "", err
	}
	return s.call(ctx, backend, request{Op: opGet})
}

// Set stores a key that Parse returned, and removes an earlier one from any
// other backend. If it cannot be stored, the earlier key stays in use.
func (s Store) Set(ctx context.Context, backend Backend, key string) error {
	earlier, _ := s.Backend() // a damaged entry is about to be replaced
	if err := os.MkdirAll(s.folder(), 0o700); err != nil {
		return err
	}
	if _, err := s.call(ctx, backend, request{Op: opSet, Key: key}); err != nil {
		return err
	}
	if err := home.WriteJSON(s.entryFile(), entry{Version: entryVersion, Backend: backend, StoredAt: time.Now().UTC()}); err != nil {
		return err
	}
	if earlier != "" && earlier != backend {
		if _, err := s.call(ctx, earlier, request{Op: opRemove}); err != nil {
			return fmt.Errorf("%w from %s: %s", ErrLeftBehind, earlier, err.Error())
		}
	}
	return nil
}

// Delete removes the key. It returns ErrNoKey if there was none.
func (s Store) Delete(ctx context.Context) error {
	backend, err := s.Backend()
	if err != nil {
		return err
	}
	if _, err := s.call(ctx, backend, request{Op: opRemove}); err != nil {
		return err
	}
	return os.Remove(s.entryFile())
}

// call carries out one request and adds the next step to its error.
func (s Store) call(ctx context.Context, backend Backend, r request) (key string, err error) {
	r.Account = "TypeSafe key for " + s.Dir // homes share the system's store, but not a key
	if backend == File {
		key, err = callFile(s.folder(), r)
	} else if key, err = callHelper(ctx, r, callDeadline); s.Prompt && errors.Is(err, ErrLocked) {
		r.Unlock = true
		key, err = callHelper(ctx, r, dialogDeadline)
	}
	switch {
	case err == nil, errors.Is(err, ErrNoKey) && r.Op == opRemove:
		return key, nil
	case errors.Is(err, ErrNoKey):
		return "", hint.With(err, storeOne)
	case errors.Is(err, ErrLocked):
		return "", hint.With(err, "unlock it; on a desktop, `jevctl key status` opens the dialog")
	case backend == File:
		return "", hint.With(fmt.Errorf("the key file in %s: %w", s.folder(), err), storeAgain)
	}
	return "", hint.With(fmt.Errorf("keyring %s: %w", System, err),
		"try again from a desktop session, or use a file: `jevctl config set keyring.backend file`, then `jevctl key set`")
}

// Lookup returns the key for an offline command: the one in Variable, or else
// the stored one.
func (s Store) Lookup(ctx context.Context) (string, error) {
	if key, set, err := FromEnvironment(); set {
		return key, err
	}
	return s.Get(ctx)
}

// FromEnvironment returns the key in Variable, and whether that is set at all.
func FromEnvironment() (key string, set bool, err error) {
	text := os.Getenv(Variable)
	if strings.TrimSpace(text) == "" {
		return "", false, nil
	}
	if key, err = Parse(text); err != nil {
		return "", true, fmt.Errorf("%s: %w", Variable, err)
	}
	return key, true, nil
}
