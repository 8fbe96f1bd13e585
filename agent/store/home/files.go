package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"jevctl/agent/util/bom"
)

// EncodeJSON is the text of a file of ours. Equal values give equal text.
func EncodeJSON(value any, options ...json.Options) ([]byte, error) {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.JoinOptions(options...))
	return append(data, '\n'), err
}

// WriteJSON is WriteFile for a value.
func WriteJSON(path string, value any, options ...json.Options) error {
	data, err := EncodeJSON(value, options...)
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// ErrNewer means that a file's format is later than any that this build knows.
var ErrNewer = errors.New("written by a newer jevctl")

// DecodeJSON decodes the text of a file of ours into value. version points to the field
// of value that holds the format's version. If that is past newest the error is ErrNewer,
// and any other error means that the text is damaged.
func DecodeJSON(data []byte, value any, version *int, newest int) error {
	err := json.Unmarshal(bom.Trim(data), value)
	switch {
	case *version > newest: // a newer format may also have failed to decode
		return ErrNewer
	case err == nil && *version < 1:
		return errors.New("it has no format version")
	}
	return err
}

// ReadJSON is DecodeJSON for the file at path. Every error names the file.
func ReadJSON(path string, value any, version *int, newest int) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := DecodeJSON(data, value, version, newest); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Locked reports whether a process holds the lock file at path.
func Locked(path string) bool {
	probe := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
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
	return robustio.RemoveAll(dir) // on Windows, a process that has just ended may still hold a file
}
