package home

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/robustio"
)

// WriteFile replaces a private file of ours in one step, creating its folders.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Split(path))
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil {
		_ = next.Chmod(info.Mode()) // otherwise it is private
	}
	_, err = next.Write(data)
	if err = errors.Join(err, next.Sync(), next.Close()); err == nil {
		err = Replace(next.Name(), path)
	}
	if err != nil {
		_ = os.Remove(next.Name())
	}
	return err
}

// Replace moves from onto to. Windows refuses that while any program has the file open,
// and Linux if the file is a mount. It is then written in place.
func Replace(from, to string) error {
	err := robustio.Rename(from, to)
	if err != nil {
		if data, unread := os.ReadFile(from); unread == nil && Overwrite(to, data) == nil {
			return os.Remove(from)
		}
	}
	return err
}

// Overwrite changes an existing file in place, for when it cannot be replaced, as on
// a full disk. A lack of room changes nothing.
func Overwrite(path string, data []byte) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// Padded with blank lines, the file is the old text or the new at every step.
	padding := func(n int) []byte { return bytes.Repeat([]byte("\n"), max(0, n)) }
	size := int64(len(old))
	if _, err = f.WriteAt(padding(len(data)-len(old)), size); err == nil {
		_, err = f.WriteAt(slices.Concat(data, padding(len(old)-len(data))), 0)
	}
	if err != nil {
		// A disk that copies on write can run out half way. The blocks that it did take can be written again.
		_, _ = f.WriteAt(old, 0)
		return errors.Join(err, f.Truncate(size))
	}
	return errors.Join(f.Truncate(int64(len(data))), f.Sync())
}
