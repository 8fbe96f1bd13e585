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

// installUnit has kardianos/service install our own finished text. Its default
// units do not start at login, wait two minutes after a crash and quote nothing,
// and it could not show them in a dry run.
func (d systemd) installUnit(unit File) error {
	library, err := kardianos.New(nil, &kardianos.Config{
		Name:       d.name(),
		Executable: d.home.Binary(),
		Option:     kardianos.KeyValue{"UserService": true, "SystemdScript": string(unit.Data)},
	})
	if err == nil {
		err = errors.Join(remove(unit.Path), library.Install()) // it refuses to overwrite one
	}
	if err != nil {
		return fmt.Errorf("%s: %w", unit.Path, err)
	}
	return nil
}

// xmlText escapes into plain ASCII, which schtasks reads whatever the code page.
func xmlText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < ' ' || r > '~' || strings.ContainsRune(`<>&"'`, r) {
			fmt.Fprintf(&b, "&#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
