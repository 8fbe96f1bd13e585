package service

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	kardianos "github.com/kardianos/service"
)

func (f File) current() bool {
	data, err := os.ReadFile(f.Path)
	return err == nil && bytes.Equal(data, f.Data)
}

func exists(files []File) bool {
	return slices.ContainsFunc(files, func(f File) bool {
		_, err := os.Lstat(f.Path)
		return err == nil
	})
}

func remove(paths ...string) error {
	var errs []error
	for _, path := range paths {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// withLibrary runs an action of kardianos/service on our own finished text. Its
// default units do not start at login, wait two minutes after a crash and quote
// nothing, and it could not show them in a dry run.
func (s Service) withLibrary(definition File, action func(kardianos.Service) error) error {
	library, err := kardianos.New(nil, &kardianos.Config{
		Name:       s.name(),
		Executable: s.home.Binary(),
		Option: kardianos.KeyValue{
			"UserService":   true,
			"SystemdScript": string(definition.Data),
			"LaunchdConfig": string(definition.Data),
		},
	})
	if err == nil {
		err = action(library)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", definition.Path, err)
	}
	return nil
}

// replace installs a definition. The library refuses to overwrite one.
func (s Service) replace(definition File) error {
	if err := remove(definition.Path); err != nil {
		return err
	}
	return s.withLibrary(definition, kardianos.Service.Install)
}

// xmlText escapes into plain ASCII, which schtasks reads whatever the code page,
// and hides the braces that the library would take for a template's.
func xmlText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < ' ' || r > '~' || strings.ContainsRune(`<>&"'{`, r) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
