// Package patches holds the native module and the edits that put it into
// Codex's source.
//
// It holds none of Codex's text. An edit only adds lines and indentation, to a
// file whose git blob id is known, so undoing it gives back the same bytes.
package patches

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

//go:embed manifest.toml *.rs
var shipped embed.FS

// A Pin is one commit of openai/codex and how to patch it.
type Pin struct {
	Commit string `toml:"commit"`
	// Module names one of this package's Rust files, and ModulePath its place in Codex's tree.
	Module     string `toml:"module"`
	ModulePath string `toml:"module_path"`
	Files      []File `toml:"file"`
}

// A File is one of Codex's files and our edits to it, in the order of their lines.
type File struct {
	Path  string `toml:"path"`
	Blob  string `toml:"blob"`
	Edits []Edit `toml:"edit"`
}

// An Edit puts Before and After around the Wrap lines that start at Line, and indents those.
type Edit struct {
	Line   int    `toml:"line"`
	Wrap   int    `toml:"wrap"`
	Before string `toml:"before"`
	After  string `toml:"after"`
}

const indent = "    "

// Pins lists the commits that can be patched, newest first.
func Pins() []Pin {
	var manifest struct {
		Pins []Pin `toml:"pin"`
	}
	if err := toml.Unmarshal(mustRead("manifest.toml"), &manifest); err != nil {
		panic(err)
	}
	return manifest.Pins
}

// mustRead also undoes the line endings of a build from a Windows checkout.
func mustRead(name string) []byte {
	data, err := shipped.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// Source returns the module as it is installed. Its last line is a checksum,
// by which any later release can tell that nobody has edited it.
func (p Pin) Source() []byte { return Seal(mustRead(p.Module)) }

const sealPrefix = "\n// jevctl checksum: "

// Seal appends the checksum to a module's text.
func Seal(text []byte) []byte {
	return fmt.Appendf(slices.Clip(text), "%s%x\n", sealPrefix, sha256.Sum256(text))
}

// Sealed reports whether source is a module as some release of jevctl wrote it.
func Sealed(source []byte) bool {
	end := bytes.LastIndex(source, []byte(sealPrefix))
	return end >= 0 && bytes.Equal(source, Seal(source[:end]))
}

// Blob returns the id that git gives to a file with that content.
func Blob(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

// Forms returns the file without and with our edits, given either one. It
// reports false for any other content.
func (f File) Forms(content []byte) (original, patched []byte, ok bool) {
	if Blob(content) == f.Blob {
		return content, f.apply(content), true
	}
	original = f.undo(content)
	return original, content, Blob(original) == f.Blob && bytes.Equal(f.apply(original), content)
}

func (f File) apply(original []byte) []byte {
	lines := strings.SplitAfter(string(original), "\n")
	for _, edit := range slices.Backward(f.Edits) {
		first := edit.Line - 1
		for i := first; i < first+edit.Wrap; i++ {
			lines[i] = indent + lines[i]
		}
		lines = slices.Insert(lines, first+edit.Wrap, edit.After)
		lines = slices.Insert(lines, first, edit.Before)
	}
	return []byte(strings.Join(lines, ""))
}

// undo takes out the lines where our edits would stand. Only the blob id says whether they did.
func (f File) undo(patched []byte) []byte {
	lines := strings.SplitAfter(string(patched), "\n")
	for _, edit := range f.Edits {
		first, before, after := edit.Line-1, strings.Count(edit.Before, "\n"), strings.Count(edit.After, "\n")
		if first+before+edit.Wrap+after > len(lines) {
			return nil
		}
		lines = slices.Delete(lines, first, first+before)
		for i := first; i < first+edit.Wrap; i++ {
			lines[i] = strings.TrimPrefix(lines[i], indent)
		}
		lines = slices.Delete(lines, first+edit.Wrap, first+edit.Wrap+after)
	}
	return []byte(strings.Join(lines, ""))
}
