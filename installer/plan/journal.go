package plan

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

const journalVersion = 1

// journal says what a running Apply has touched, so that it can be undone by
// this process or the next. When Apply ends it becomes the index of the backup.
type journal struct {
	Version int      `json:"version"`
	Folder  string   `json:"folder"` // below backups
	Entries []*entry `json:"files"`
	// Settled counts the entries that an action has since built on. Recovery
	// cannot undo an action, so it leaves those alone.
	Settled int `json:"settled"`

	home home.Home
}

// entry is one file's write.
type entry struct {
	Path    string      `json:"path"`
	Backup  string      `json:"backup,omitempty"` // empty if there was no file
	Mode    fs.FileMode `json:"mode"`
	Written string      `json:"written_sha256,omitempty"` // empty for a removal
	Folders []string    `json:"new_folders,omitempty"`    // deepest first
	// Staged is set once the staged copy is complete. From then on, that copy
	// being gone proves that the write happened.
	Staged bool `json:"staged"`
	// Temporary marks the backup of a program or of secrets, which is only there for undoing.
	Temporary bool `json:"temporary,omitzero"`

	file *file
}

func (e *entry) next() draft    { return draftOf(e.Path, "new") }
func (e *entry) earlier() draft { return draftOf(e.Path, "old") }

func (j *journal) path() string { return j.home.Path("journal.json") }

func (j *journal) backup(name string) string {
	return filepath.Join(j.home.Backups(), j.Folder, name)
}

func (j *journal) save() error {
	defer checkpoint("journal")
	return j.saveAs(j.path())
}

// saveAs syncs the folder too, so that no change outlasts a power cut that its entry does not.
func (j *journal) saveAs(path string) error {
	data, err := home.EncodeJSON(j, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return draftOf(path, "new").replace(data, 0o600)
}

// stage backs f up and puts its new content beside it.
func (j *journal) stage(f *file) error {
	e := &entry{Path: f.target, Mode: f.mode, Written: digest(f.After), Folders: missingFolders(f.target), file: f}
	if f.Before != nil {
		e.Backup = fmt.Sprintf("%d-%s", len(j.Entries), filepath.Base(f.Path))
		e.Temporary = binary(f.Before) || allSecret(f.Path)
	}
	// The entry goes first, so that a recovery finds every copy.
	j.Entries = append(j.Entries, e)
	err := j.save()
	if err == nil && e.Backup != "" {
		err = create(j.backup(e.Backup), f.Before, 0o600)
		checkpoint("backed up")
	}
	if err == nil {
		err = e.next().write(f.After, e.Mode)
	}
	if err != nil {
		return err
	}
	checkpoint("staged")
	e.Staged = true
	return j.save()
}

// settle records that an action is about to build on the files written so far.
func (j *journal) settle() error {
	if j.Settled == len(j.Entries) {
		return nil
	}
	j.Settled = len(j.Entries)
	return j.save()
}

// undo takes back the write of f, if it is the latest entry.
func (j *journal) undo(f *file) error {
	if n := len(j.Entries); n == 0 || j.Entries[n-1].file != f {
		return nil
	}
	return j.undoLast()
}

func (j *journal) undoLast() error {
	last := len(j.Entries) - 1
	e := j.Entries[last]
	if err := j.restore(e); err != nil {
		return err
	}
	// A missing staged copy must not be read as a write if we are killed now. On
	// a full disk this save fails, and restoring the other files matters more.
	e.Staged = false
	_ = j.save()
	_ = os.Remove(e.next().path)
	_ = os.Remove(e.earlier().path)
	removeIfEmpty(e.Folders...)
	j.Entries, j.Settled = j.Entries[:last], min(j.Settled, last)
	if e.Backup != "" {
		_ = os.Remove(j.backup(e.Backup))
	}
	return nil
}

// restore puts the earlier content back, if the write happened and nobody has
// changed the file since.
func (j *journal) restore(e *entry) error {
	if !e.Staged {
		return nil
	}
	var before []byte
	current, err := Read(e.Path)
	if err == nil && e.Backup != "" {
		before, err = os.ReadFile(j.backup(e.Backup))
	}
	if err != nil || same(current, before) {
		return err
	}
	if staged, _ := Read(e.next().path); staged != nil {
		// A write in place is the one kind that can show before this copy goes.
		if !hardLinked(e.Path) || !bytes.HasPrefix(current, staged) {
			return nil
		}
	} else if digest(current) != e.Written {
		return fmt.Errorf("%s has been changed since, and stays as it is", e.Path)
	}
	defer checkpoint("restored")
	return e.earlier().replace(before, e.Mode)
}

// close ends the journal, keeping it as an index beside any backups.
func (j *journal) close() error {
	if err := os.Remove(j.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	j.Entries = slices.DeleteFunc(j.Entries, func(e *entry) bool {
		if e.Temporary {
			_ = os.Remove(j.backup(e.Backup))
		}
		_, err := os.Stat(j.backup(e.Backup)) // an action may have deleted them all
		return e.Backup == "" || err != nil
	})
	if len(j.Entries) == 0 {
		removeIfEmpty(j.backup(""))
		return nil
	}
	return j.saveAs(j.backup("index.json"))
}

// recoverJournal undoes what a killed Apply left unsettled, and says so.
func recoverJournal(h home.Home) (notes []string, err error) {
	j := &journal{home: h}
	data, err := Read(j.path())
	if data == nil {
		return nil, err
	}
	if home.DecodeJSON(data, j, &j.Version, journalVersion) != nil {
		return nil, hint.With(fmt.Errorf("%s is damaged or from a newer jevctl", j.path()), "use that version, or delete the file")
	}
	for len(j.Entries) > j.Settled {
		if err := j.undoLast(); err != nil {
			return []string{fmt.Sprintf("An earlier command was interrupted, and was undone only in part: %v.", err)}, j.close()
		}
	}
	return []string{"An earlier command was interrupted; what it left unfinished was undone first."}, j.close()
}

func digest(content []byte) string {
	if content == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}
