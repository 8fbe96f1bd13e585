package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
)

func newKey(a *app) *cobra.Command {
	set := command("set", "Store the key, read from a prompt or from standard input", func(ctx context.Context) error {
		return a.askAndStoreKey(ctx, false)
	})
	set.Long = "Store the key in the system's keyring, or in a private file where there is none.\n" +
		"The setting keyring.backend overrides that choice. A running agent uses the new key at once."
	set.Example = "  jevctl key set\n  pass show typesafe | jevctl key set"
	// Unlike cobra.NoArgs, this does not repeat the argument.
	set.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return hint.With(errors.New("the key is never an argument, which other users and the shell's history would see"),
			"run `jevctl key set` alone and paste the key, or pipe it in")
	}
	return group("key", "Store, check or delete the TypeSafe key", set,
		command("status", "Say where the key is, and fail if it cannot be read", a.keyStatus),
		command("delete", "Delete the key; calls are then forwarded without asking Jev", a.deleteKey))
}

func (a *app) keyStore() keystore.Store {
	return keystore.Store{Dir: a.home.Dir, Prompt: a.interactive()}
}

// askAndStoreKey takes an empty answer for a no if the key is optional.
func (a *app) askAndStoreKey(ctx context.Context, optional bool) error {
	store := a.keyStore()
	settings, err := config.Load(a.home.Config())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	backend, err := store.Choose(ctx, settings.Keyring.Backend)
	if err != nil {
		return err
	}
	if backend == keystore.File {
		a.notef("The key will be kept in a file under %s, not in a system keyring.\n"+
			"Any program that runs as you can read it, and so can commands in Codex's sandbox.", a.home.Dir)
	}
	text, err := a.readSecret(either(optional, "TypeSafe key (not shown; Enter to skip): ", "TypeSafe key (not shown): "))
	if err != nil || optional && strings.TrimSpace(text) == "" {
		return err
	}
	key, err := keystore.Parse(text)
	if err != nil {
		return hint.With(err, "nothing was changed; run `jevctl key set` again with the key alone")
	}
	if err := store.Set(ctx, backend, key); errors.Is(err, keystore.ErrLeftBehind) {
		a.notef("%v", err)
	} else if err != nil {
		return err
	}
	a.printf("Stored the key (backend: %s).", backend)
	return nil
}

func (a *app) keyStatus(ctx context.Context) error {
	store := a.keyStore()
	if _, set, _ := keystore.FromEnvironment(); set {
		a.notef("%s is set: `jevctl agent run` and offline commands use it, but the service does not.", keystore.Variable)
	}
	backend, err := store.Backend()
	if err != nil {
		return err
	}
	settings, _ := config.Load(a.home.Config()) // reading the key needs no settings
	if wanted := settings.Keyring.Backend; wanted != "" && wanted != string(backend) {
		a.notef("keyring.backend is %s, but the key stays in %s until the next `jevctl key set`.", wanted, backend)
	}
	if _, err := store.Get(ctx); err != nil {
		return err
	}
	a.printf("A key is stored and can be read (backend: %s).", backend)
	return nil
}

func (a *app) deleteKey(ctx context.Context) error {
	switch err := a.keyStore().Delete(ctx); {
	case errors.Is(err, keystore.ErrNoKey):
		a.printf("No key is stored.")
	case err != nil:
		return err
	default:
		a.printf("Deleted the key.")
	}
	return nil
}

// liveJev returns the real Jev for an offline command, on an open connection. It fails if there is no key.
func (a *app) liveJev(ctx context.Context, service config.Jev) (*jev.Retrying, error) {
	key, err := a.keyStore().Lookup(ctx)
	if err != nil {
		return nil, err
	}
	client := jev.NewClient(func() (string, error) { return key, nil })
	client.Warm(ctx, service)
	return jev.NewRetrying(client), nil
}
