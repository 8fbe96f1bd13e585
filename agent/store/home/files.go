package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"
)

// WriteFile replaces a private file of ours in one step, creating its folders.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

// WriteJSON is WriteFile for a value. Equal values give equal files.
func WriteJSON(path string, value any, options ...json.Options) error {
	data, err := json.Marshal(value, json.Deterministic(true), json.JoinOptions(options...))
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'))
}

// ErrNewer means that a file's format is later than any that this build knows.
var ErrNewer = errors.New("written by a newer jevctl")

// ReadJSON decodes a file of ours into value, whose format's version is the field that
// version points to. Past newest, the error wraps ErrNewer. Every error names the file.
func ReadJSON(path string, value any, version *int, newest int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(data, value); err == nil && *version > newest {
		err = ErrNewer
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// RemoveAll deletes a folder of ours in which checks have run, and may have left
// read-only folders.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// Through a root, no link left by a check can lead the chmod elsewhere.
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	return os.RemoveAll(dir)
}
