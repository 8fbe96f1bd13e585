package verify

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/util/bom"
)

func dependencyFolders() []string { return []string{"node_modules", "vendor", ".venv", "venv"} }

// detect gives each changed file the checks of the nearest project above it.
func detect(root string, changed []string) (checks []Check) {
	// A manifest under one of these is not the user's project.
	foreign := append(dependencyFolders(), "testdata", "fixtures", "__fixtures__")
	seen := map[string]bool{}
	for _, file := range changed {
		steps := strings.Split(path.Dir(file), "/")
		if i := slices.IndexFunc(steps, func(step string) bool { return slices.Contains(foreign, step) }); i >= 0 {
			steps = steps[:i]
		}
		for dir := path.Clean(path.Join(steps...)); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			commands := commandsIn(root, dir)
			for _, command := range commands {
				checks = append(checks, Check{Command: command, Dir: dir, env: project(filepath.Join(root, dir)).env()})
			}
			if len(commands) > 0 {
				break
			}
		}
	}
	return checks
}

// commandsIn returns the test commands of the project whose top is dir. No text
// from the project becomes part of a command.
func commandsIn(root, dir string) (commands []string) {
	p, top := project(filepath.Join(root, dir)), dir == "."
	if p.has("go.mod") {
		commands = append(commands, "go test ./...")
	}
	// `npm init` writes a test script that only fails.
	if script := gjson.Get(p.read("package.json"), "scripts.test").Str; script != "" && !strings.Contains(script, "no test specified") {
		// npm can run any manager's scripts, unless there is no node_modules to run them from.
		if p.has(".pnp.cjs") {
			commands = append(commands, "yarn test")
		} else {
			commands = append(commands, "npm test")
		}
	}
	if p.has("Cargo.toml") {
		commands = append(commands, "cargo test")
	}
	if command := p.pythonTests(top); command != "" {
		commands = append(commands, command)
	}
	// Beside one of those, make would most likely run the same tests again.
	if len(commands) == 0 {
		for line := range strings.Lines(p.read("GNUmakefile", "makefile", "Makefile")) {
			target, rest, ok := strings.Cut(line, ":")
			rule := ok && !strings.HasPrefix(line, "\t") && !strings.ContainsAny(target, "#=") && !strings.HasPrefix(strings.TrimLeft(rest, ":"), "=")
			if rule && slices.Contains(strings.Fields(target), "test") {
				return []string{"make test"}
			}
		}
	}
	return commands
}

// project is a folder whose files the coding agent may have written.
type project string

func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(string(p), name))
		return err == nil
	})
}

// read joins the starts of the named regular files. Opening a pipe would hang.
func (p project) read(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		file := filepath.Join(string(p), name)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if f, err := os.Open(file); err == nil {
			data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
			_ = f.Close()
			text.WriteString(bom.Trim(string(data)) + "\n")
		}
	}
	return text.String()
}

// env makes Python import the package that lies beside the tests. One installed for
// development would come from the work tree even in a copy of the earlier state.
func (p project) env() []string {
	if !p.has("pyproject.toml", "setup.py") || !p.has("src") || p.has("src/__init__.py") {
		return nil
	}
	folders := append([]string{"src"}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	return []string{"PYTHONPATH=" + strings.Join(folders, string(os.PathListSeparator))}
}

func (p project) pythonTests(top bool) string {
	manifests := []string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt"}
	// A folder of scripts needs no manifest, but only the repository's top is known to be its top.
	if !p.has(manifests...) && (!top || p.has("go.mod", "package.json", "Cargo.toml", "Makefile")) {
		return ""
	}
	python := systemPython
	for _, venv := range []string{"venv", ".venv"} {
		if program := filepath.Join(venv, venvPython); p.has(program) {
			python = program
		}
	}
	pytest := python + " -m pytest -q -p no:cacheprovider"
	if p.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(p.read(manifests...), "pytest") {
		return pytest
	}
	for _, dir := range []string{"tests", "test", "."} {
		entries, _ := os.ReadDir(filepath.Join(string(p), dir))
		for _, entry := range entries {
			name := entry.Name()
			if strings.HasSuffix(name, "_test.py") {
				return pytest // unittest would not find it
			}
			if !strings.HasPrefix(name, "test") || !strings.HasSuffix(name, ".py") {
				continue
			}
			if strings.Contains(p.read(filepath.Join(dir, name)), "TestCase") {
				return python + " -m unittest discover -s " + dir
			}
			return pytest
		}
	}
	return ""
}
