package plan

import (
	"fmt"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// String shows files as unified diffs and actions by title, in the order of the steps.
// If the plan has Own folders, the changes to the user's files come first, and each
// new file of ours takes one line.
func (p *Plan) String() string {
	var first, rest strings.Builder
	for _, s := range p.steps {
		switch {
		case s.file == nil && s.action.Run == nil:
		case s.file == nil:
			fmt.Fprintf(&rest, "* %s\n%s", s.action.Title, p.shorten(s.action.Detail))
		case len(p.Own) == 0 || p.owns(s.file.path):
			rest.WriteString(p.shorten(Diff(s.file.path, s.file.before, s.file.after)))
		default:
			first.WriteString(Diff(s.file.path, s.file.before, s.file.after))
		}
	}
	return strings.NewReplacer(p.hidden...).Replace(first.String() + rest.String())
}

func (p *Plan) owns(path string) bool {
	return slices.ContainsFunc(p.Own, func(folder string) bool { return realpath.Within(path, folder) })
}

// shorten puts one line in place of each diff that creates a file.
func (p *Plan) shorten(diffs string) string {
	if len(p.Own) == 0 {
		return diffs
	}
	var short strings.Builder
	creating := false
	for line := range strings.Lines(diffs) {
		if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "* ") {
			creating = line == "--- /dev/null\n"
		}
		if path, named := strings.CutPrefix(line, "+++ "); creating && named {
			short.WriteString("* write " + path)
		} else if !creating {
			short.WriteString(line)
		}
	}
	return short.String()
}
