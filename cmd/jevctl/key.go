package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
)

func newKey(a *app) *cobra.Command {
	return group("key", "Store, check or delete the TypeSafe key",
		&cobra.Command{
			Use:   "set",
			Short: "Store the key, read from a prompt or from standard input",
			Long: "Store the key in the system's keyring, or in a private file where there is none.\n" +
				"The setting keyring.backend overrides that choice. A running agent uses the new key at once.",
			Example: "  jevctl key set\n  pass show typesafe | jevctl key set",
			Args:    noKeyArgument,
			RunE:    func(cmd *cobra.Command, _ []string) error { return a.askAndStoreKey(cmd.Context(), false) },
		},
		&cobra.Command{
			Use:     "status",
			Short:   "Say where the key is, and fail if it cannot be read",
			Example: "  jevctl key status",
			Args:    cobra.NoArgs,
			RunE:    func(cmd *cobra.Command, _ []string) error { return a.keyStatus(cmd.Context()) },
		},
		&cobra.Command{
			Use:     "delete",
			Short:   "Delete the key; calls are then forwarded without asking Jev",
			Example: "  jevctl key delete",
			Args:    cobra.NoArgs,
			RunE:    func(cmd *cobra.Command, _ []string) error { return a.deleteKey(cmd.Context()) },
		},
	)
}

// noKeyArgument differs from cobra.NoArgs in not repeating the argument.
func noKeyArgument(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return hint.With(errors.New("the key is never an argument, which other users and the shell's history would see"),
		"run `jevctl key set` alone and paste the key, or pipe it in")
}

func (a *app) keyStore() (keystore.Store, home.Home, error) {
	h, err := home.Locate()
	return keystore.Store{Dir: h.Dir, Prompt: a.interactive()}, h, err
}

// askAndStoreKey takes an empty answer for a no if the key is optional.
func (a *app) askAndStoreKey(ctx context.Context, optional bool) error {
	store, h, err := a.keyStore()
	if err != nil {
		return err
	}
	settings, err := config.Load(h.Config())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	backend, err := store.Choose(ctx, settings.Keyring.Backend)
	if err != nil {
		return err
	}
	if backend == keystore.File {
		a.notef("The key will be kept in a file under %s, not in a system keyring.\n"+
			"Any program that runs as you can read it, and so can commands in Codex's sandbox.", h.Dir)
	}
	text, err := a.readSecret(ctx, either(optional, "TypeSafe key (not shown; Enter to skip): ", "TypeSafe key (not shown): "))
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

// readSecret reads a line that the terminal does not show, or all of a pipe.
func (a *app) readSecret(ctx context.Context, prompt string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.in, 2*keystore.MaxKeyBytes)) }
	if isTerminal(a.in) {
		fd := int(a.in.(*os.File).Fd())
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(fd, state) }() // an interrupt would leave the echo off
		fmt.Fprint(a.err, prompt)
		defer a.notef("")
		read = func() ([]byte, error) { return term.ReadPassword(fd) }
	}
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", errors.New("interrupted")
	case err := <-done:
		return string(text), err
	}
}

func (a *app) keyStatus(ctx context.Context) error {
	store, h, err := a.keyStore()
	if err != nil {
		return err
	}
	if _, set, _ := keystore.FromEnvironment(); set {
		a.notef("%s is set: `jevctl agent run` and offline commands use it, but the service does not.", keystore.Variable)
	}
	backend, err := store.Backend()
	if err != nil {
		return err
	}
	settings, _ := config.Load(h.Config()) // reading the key needs no settings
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
	store, _, err := a.keyStore()
	if err != nil {
		return err
	}
	switch err := store.Delete(ctx); {
	case errors.Is(err, keystore.ErrNoKey):
		a.printf("No key is stored.")
	case err != nil:
		return err
	default:
		a.printf("Deleted the key.")
	}
	return nil
}
