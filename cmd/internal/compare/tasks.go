package compare

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/tomlfile"
)

const (
	maxTasks   = 1000
	maxRepeats = 100
)

// Cache is the state of the prompt cache in which each run begins.
type Cache string

// The cache conditions.
const (
	// Cold runs the task as the first turn of a new thread.
	Cold Cache = "cold"
	// Warm runs it as the second, after a short turn that is not counted.
	Warm Cache = "warm"
)

// TaskFile is the user's description of a comparison.
type TaskFile struct {
	// Seed fixes the order of the runs.
	Seed    uint64          `toml:"seed"`
	Repeats int             `toml:"repeats"`
	Cache   Cache           `toml:"cache"`
	Timeout config.Duration `toml:"timeout"`
	Tasks   []Task          `toml:"task"`
}

// Task is one piece of work, and how to tell that it was done.
type Task struct {
	Name   string `toml:"name"`
	Prompt string `toml:"prompt"`
	// Dir is a folder in a git work tree. After ReadTasks it is absolute.
	Dir string `toml:"dir"`
	// Revision, if set, is the commit to start from instead of the files as they are.
	Revision string `toml:"revision"`
	// Setup runs in each fresh copy before Codex does, outside the sandbox.
	Setup []string `toml:"setup"`
	// Checks run in the sandbox after Codex, and must all succeed.
	Checks []string `toml:"checks"`
}

// ReadTasks reads a task file. Its relative folders start from the file's own.
func ReadTasks(path string) (TaskFile, error) {
	const next = "`jevctl router compare --help` shows a task file"
	f := TaskFile{Seed: 1, Repeats: 3, Cache: Cold, Timeout: config.Duration{Duration: 30 * time.Minute}}
	base, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		err = tomlfile.Read(path, &f)
	}
	if err != nil {
		return f, hint.With(err, next)
	}
	if err := f.settle(base); err != nil {
		return f, hint.With(fmt.Errorf("%s: %w", path, err), next)
	}
	return f, nil
}

func (f *TaskFile) settle(base string) error {
	f.Cache = Cache(strings.ToLower(strings.TrimSpace(string(f.Cache))))
	switch {
	case len(f.Tasks) == 0 || len(f.Tasks) > maxTasks:
		return fmt.Errorf("there must be from 1 to %d [[task]] tables, not %d", maxTasks, len(f.Tasks))
	case f.Repeats < 1 || f.Repeats > maxRepeats:
		return fmt.Errorf("repeats is %d, but must be from 1 to %d", f.Repeats, maxRepeats)
	case f.Cache != Cold && f.Cache != Warm:
		return fmt.Errorf("cache is %q, but must be cold or warm", f.Cache)
	case f.Timeout.Duration < time.Second:
		return errors.New("timeout must be a second or more")
	}
	for i := range f.Tasks {
		t := &f.Tasks[i]
		t.Name = cmp.Or(strings.TrimSpace(t.Name), fmt.Sprint("task ", i+1))
		if err := t.settle(base); err != nil {
			return fmt.Errorf("task %d (%q) %w", i+1, t.Name, err)
		}
		if slices.ContainsFunc(f.Tasks[:i], func(other Task) bool { return other.Name == t.Name }) {
			return fmt.Errorf("two tasks are named %q", t.Name)
		}
	}
	return nil
}

func (t *Task) settle(base string) error {
	// A string of several lines keeps the line ends of the editor that saved it.
	tidy := func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }
	t.Prompt, t.Revision = tidy(t.Prompt), tidy(t.Revision)
	for _, commands := range [][]string{t.Setup, t.Checks} {
		for i := range commands {
			if commands[i] = tidy(commands[i]); commands[i] == "" {
				return errors.New("has an empty command")
			}
		}
	}
	switch {
	case t.Prompt == "":
		return errors.New("has no prompt")
	case len(t.Checks) == 0:
		return errors.New("has no checks, so nothing could tell whether a cheaper run did the work")
	}
	if t.Dir = realpath.ExpandHome(tidy(t.Dir)); !filepath.IsAbs(t.Dir) {
		t.Dir = filepath.Join(base, t.Dir)
	}
	return nil
}
