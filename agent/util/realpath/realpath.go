// Package realpath compares paths by where they lead, not by how they are spelled.
package realpath

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is where the kernel, too, gives up on a chain of links.
const maxLinks = 40

// Resolve follows the links and ".." steps of an absolute path in the order
// that the kernel would. The end of the path need not exist, and a dangling
// link leads to where a write through it would land. It reports false for a
// relative path, a loop, or a place whose full path is too long to ask about,
// which the kernel can still reach through links.
func Resolve(path string) (string, bool) { return Follow(path, func(string) {}) }

// Follow is Resolve that also names each folder, link and file that it comes to on the way.
func Follow(path string, visit func(step string)) (string, bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	at, rest := Split(path)
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		visit(next)
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return "", false
		}
		if err != nil {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return "", false
		}
		root, steps := Split(target)
		if filepath.IsAbs(target) {
			at = root
		}
		rest = append(steps, rest...)
	}
	return at, true
}

// Split cuts an absolute path into its root and the steps from there, without cleaning it.
func Split(path string) (root string, steps []string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(path[len(volume):]), "/")
}

// Within reports whether path is folder or lies below it. Both must be clean and absolute.
func Within(path, folder string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, strings.TrimSuffix(folder, separator)+separator)
}

// WithinFold is Within on a disk that ignores letter case. Use it where a match refuses something.
func WithinFold(path, folder string) bool {
	return Within(strings.ToLower(path), strings.ToLower(folder))
}

// ExpandHome replaces a leading "~" with the user's home folder, if that is known.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
