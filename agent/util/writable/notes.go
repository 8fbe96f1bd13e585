package writable

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/realpath"
)

// maxNotes is years of work for someone who gives each thread a worktree of its own.
const maxNotes = 4096

// Notes is a folder of ours that remembers writable folders without naming them: each is an empty
// file, called by a hash of its path. Nothing is rewritten, so processes that add at once lose nothing.
type Notes string

func (n Notes) file(folder string) string {
	return filepath.Join(string(n), fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.ToLower(folder)))))
}

func (n Notes) has(folder string) bool {
	if n == "" || folder == filepath.Dir(folder) { // a whole drive is spared, as / is
		return false
	}
	_, err := os.Lstat(n.file(folder))
	return err == nil
}

// Add notes folders as writable now. It does nothing if the folder above n is gone.
func (n Notes) Add(folders ...string) error {
	if err := os.Mkdir(string(n), 0o700); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		folder, ok := realpath.Resolve(folder)
		if !ok || os.Chtimes(n.file(folder), time.Time{}, time.Now()) == nil {
			continue
		}
		if err := os.WriteFile(n.file(folder), nil, 0o600); err != nil {
			return err
		}
		n.prune()
	}
	return nil
}

// prune forgets the folders that have gone longest without a thread, and leaves room so that it seldom has to.
func (n Notes) prune() {
	entries, _ := os.ReadDir(string(n)) // the next new folder tries again
	if len(entries) <= maxNotes {
		return
	}
	var notes []fs.FileInfo
	for _, entry := range entries {
		if note, err := entry.Info(); err == nil {
			notes = append(notes, note)
		}
	}
	slices.SortFunc(notes, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, note := range notes[min(len(notes), maxNotes*15/16):] {
		_ = os.Remove(filepath.Join(string(n), note.Name())) // another process may be pruning too
	}
}
