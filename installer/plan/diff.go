package plan

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const mask = "********"

// Diff shows a change to a file as a plan does. Nil stands for no file.
func Diff(path string, before, after []byte) string {
	switch {
	case same(before, after):
		return ""
	case after == nil:
		return fmt.Sprintf("* remove %s\n", path)
	case binary(after) || len(before)+len(after) == 0:
		return fmt.Sprintf("* write %s (%d bytes)\n", path, len(after))
	case before == nil:
		return udiff.Unified("/dev/null", path, "", string(after))
	}
	return maskBystanders(path, udiff.Unified(path, path, string(before), string(after)))
}

// maskBystanders hides the lines that a diff shows but does not change, where
// they may hold a secret: people paste plans into bug reports.
func maskBystanders(path, diff string) string {
	secret := regexp.MustCompile(`(?i)(token|secret|passw|key|bearer|auth)[\w-]*["']?[ =:,]|://[^/\s]*@`)
	lines := strings.Split(diff, "\n")
	masked := slices.Clone(lines)
	for i, line := range lines[2:] {
		if len(line) < 2 || !strings.ContainsAny(line[:1], " +-") || !allSecret(path) && !secret.MatchString(line) {
			continue
		}
		// A last line that only gains or loses its ending shows as removed and added.
		if line[0] == ' ' || slices.Contains(lines, "-"+line[1:]) && slices.Contains(lines, "+"+line[1:]) {
			masked[i+2] = line[:1] + mask
		}
	}
	return strings.Join(masked, "\n")
}

// allSecret files are not shown, and no copy of them is kept.
func allSecret(path string) bool { return filepath.Base(path) == ".env" }

func binary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }
