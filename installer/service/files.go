package service

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// File is a definition that the service manager reads.
type File struct {
	Path string
	Data []byte
}

// current reports whether the file on disk holds Data.
func (f File) current() bool {
	data, err := os.ReadFile(f.Path)
	return err == nil && bytes.Equal(data, f.Data)
}

func exists(files ...File) bool {
	return slices.ContainsFunc(files, func(f File) bool {
		_, err := os.Lstat(f.Path)
		return err == nil
	})
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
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
