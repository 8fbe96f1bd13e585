package home

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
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
// so there it waits for a moment, and then writes in place.
func Replace(from, to string) error {
	err := robustio.Rename(from, to)
	if err != nil && runtime.GOOS == "windows" {
		if data, unread := os.ReadFile(from); unread == nil && Overwrite(to, data) == nil {
			return os.Remove(from)
		}
	}
	return err
}

// Overwrite changes an existing file in place, for when it cannot be replaced, as on
// a full disk. It claims any further room first, so a lack of room changes nothing.
func Overwrite(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// Padded with blank lines, the file is the old text or the new at every step.
	size := info.Size()
	padding := func(n int64) []byte { return bytes.Repeat([]byte("\n"), int(max(0, n))) }
	if _, err := f.WriteAt(padding(int64(len(data))-size), size); err != nil {
		return errors.Join(err, f.Truncate(size))
	}
	if _, err := f.WriteAt(slices.Concat(data, padding(size-int64(len(data)))), 0); err != nil {
		return err
	}
	return errors.Join(f.Truncate(int64(len(data))), f.Sync())
}
