package plan

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// maxFileSize is far above any settings file and several times jevctl itself.
const maxFileSize = 256 << 20

// Read returns a file's content, or nil if there is no file.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return os.ReadFile(path)
}

// checkWritable also refuses a read-only file in a writable folder: a rename
// would get past the mode, but its owner meant it.
func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o200 == 0 {
		return hint.With(fmt.Errorf("%s is read-only", path), "make it writable, then run the command again")
	}
	folder := filepath.Dir(path)
	if missing := missingFolders(path); len(missing) > 0 {
		folder = filepath.Dir(missing[len(missing)-1])
	}
	if err := canCreateIn(folder); err != nil {
		return fmt.Errorf("%s cannot be written: %s: %w", path, folder, err)
	}
	return nil
}

// missingFolders lists the folders that writing path would create, deepest first.
func missingFolders(path string) (missing []string) {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func removeIfEmpty(folders ...string) {
	for _, folder := range folders {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() {
			_ = os.Remove(folder) // fails unless it is empty
		}
	}
}

// create writes a new file through to the disk, with exactly that mode.
func create(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	_ = os.Remove(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// draft is a copy beside a file that is about to take its place. Its name is
// fixed so that recovery can find it; the lock keeps two writers from sharing it.
type draft struct{ path, of string }

func draftOf(path, purpose string) draft {
	return draft{filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".jevctl-"+purpose), path}
}

func (d draft) write(data []byte, mode fs.FileMode) error {
	if err := create(d.path, data, mode); err != nil {
		return err
	}
	return copyOwner(d.of, d.path)
}

// commit makes data, which the draft holds, the file's content. Nil removes the file.
func (d draft) commit(data []byte) (err error) {
	switch {
	case data == nil:
		err = os.Remove(d.of)
	case hardLinked(d.of):
		err = home.Overwrite(d.of, data) // a rename would cut off the file's other names
		checkpoint("overwritten")
	default:
		return rename(d.path, d.of)
	}
	if err != nil {
		return err
	}
	return os.Remove(d.path)
}

func rename(from, to string) error {
	aside := setAside(to)
	if err := home.Replace(from, to); err != nil {
		if aside != "" {
			_ = os.Rename(aside, to)
		}
		return err
	}
	// Some systems cannot sync a folder, and the rename has happened anyway.
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func (d draft) replace(data []byte, mode fs.FileMode) error {
	if err := d.write(data, mode); err != nil {
		return err
	}
	return d.commit(data)
}

// setAside moves the program at path out of the way, and returns where it is now, or "".
// Windows lets a program that is running be renamed, but neither replaced nor deleted.
func setAside(path string) string {
	if filepath.Ext(path) != ".exe" {
		return ""
	}
	// The temporary folder may be on another drive.
	for _, folder := range []string{os.TempDir(), filepath.Dir(path)} {
		if aside := filepath.Join(folder, filepath.Base(path)+"."+rand.Text()+".old"); os.Rename(path, aside) == nil {
			return aside
		}
	}
	return ""
}

// removeSetAside deletes the earlier copies of the program at path that no longer run.
func removeSetAside(path string) {
	if filepath.Ext(path) != ".exe" {
		return
	}
	for _, folder := range []string{os.TempDir(), filepath.Dir(path)} {
		names, _ := fs.Glob(os.DirFS(folder), filepath.Base(path)+"*.old") // the pattern is valid
		for _, name := range names {
			_ = os.Remove(filepath.Join(folder, name))
		}
	}
}
