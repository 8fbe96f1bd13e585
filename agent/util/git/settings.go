package git

import (
	"context"
	"path/filepath"
	"strings"
)

// A Setting is one line of git's configuration.
type Setting struct {
	// Key is in lower case, except for a subsection.
	Key, Value string
	// File is the absolute path of the file that holds it, or "" if no file does.
	File string
}

// Settings returns the configuration of every scope, included files too, as it was when the repository was opened.
func (r *Repo) Settings() []Setting { return r.settings }

func (r *Repo) readSettings(ctx context.Context) ([]Setting, error) {
	out := newOutput(maxOutput)
	if err := r.run(ctx, call{stdout: out}, "config", "--list", "--show-origin", "-z"); err != nil {
		return nil, err
	}
	var settings []Setting
	for fields := strings.Split(string(out.Bytes()), "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		origin, file, _ := strings.Cut(fields[0], ":")
		switch {
		case origin == "command line": // our own
			continue
		case origin != "file":
			file = ""
		case !filepath.IsAbs(file):
			file = r.Root + string(filepath.Separator) + file
		}
		settings = append(settings, Setting{key, value, file})
	}
	return settings, nil
}
