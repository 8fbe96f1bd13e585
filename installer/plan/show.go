package plan

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

const mask = "********"

// String shows files as unified diffs and actions by title, in the order of the steps.
// If the plan has Own folders, the changes to the user's files come first, and each
// new file of ours takes one line.
func (p *Plan) String() string {
	var first, rest strings.Builder
	short := len(p.Own) > 0
	for _, s := range p.steps {
		switch {
		case s.file == nil:
			fmt.Fprintf(&rest, "* %s\n", s.Title)
			for _, c := range s.Writes {
				rest.WriteString(c.diff(short))
			}
		case !short || slices.ContainsFunc(p.Own, func(folder string) bool { return realpath.Within(s.file.Path, folder) }):
			rest.WriteString(s.file.diff(short))
		default:
			first.WriteString(s.file.diff(false))
		}
	}
	return maskSecrets(first.String() + rest.String())
}

// maskSecrets hides the token of any jevctl's proxy, a key in a URL's query, and the
// login in a URL or in a proxy variable, which needs no scheme.
func maskSecrets(text string) string {
	token := match.Regexp(`(jevctl-)[a-z2-7]{26,}|(?i)([?&][\w-]*(?:key|token|secret|passw|sig|code)[\w-]*=)[^&\s"']+`)
	login := match.Regexp(`(?i)(://|_proxy": "(?:\w+://)?)(?:\\.|[^"\\\n])*@`)
	// A password may hold a single quote, but does not reach into the comment after one.
	parts := strings.SplitAfter(text, "' #")
	for i, part := range parts {
		parts[i] = token.ReplaceAllString(login.ReplaceAllString(part, "${1}"+mask+"@"), "${1}${2}"+mask)
	}
	return strings.Join(parts, "")
}

func (c Change) diff(short bool) string {
	switch {
	case c.After == nil:
		return fmt.Sprintf("* remove %s\n", c.Path)
	case binary(c.After) || len(c.Before)+len(c.After) == 0:
		return fmt.Sprintf("* write %s (%d bytes)\n", c.Path, len(c.After))
	case c.Before == nil && short:
		return fmt.Sprintf("* write %s\n", c.Path)
	case c.Before == nil:
		return udiff.Unified("/dev/null", c.Path, "", string(c.After))
	}
	return maskBystanders(c.Path, udiff.Unified(c.Path, c.Path, string(c.Before), string(c.After)))
}

// maskBystanders hides the lines that a diff shows but does not change, where
// they may hold a secret: people paste plans into bug reports.
func maskBystanders(path, diff string) string {
	secret := match.Regexp(`(?i)(token|secret|passw|key|bearer|auth)[\w-]*["']?[ =:,]|://[^/\s]*@`)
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
