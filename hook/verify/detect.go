package verify

import (
	"cmp"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"jevctl/agent/util/match"
)

// detect returns the checks of the projects that hold the changed files, and of those that
// depend on them. files lists the whole work tree.
func detect(top project, changed, files []string) (checks []Check) {
	seen := map[string]bool{}
	for _, dir := range affected(top, slices.DeleteFunc(slices.Clone(changed), prose), files) {
		// A project with no tests of its own is tested by the nearest one above it.
		for ; !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if found := top.at(dir).checks(); len(found) > 0 {
				checks = withChecks(checks, found)
				break
			}
		}
	}
	return checks
}

// withChecks adds those that are not yet in the list.
func withChecks(list, checks []Check) []Check {
	for _, check := range checks {
		if !slices.ContainsFunc(list, check.same) {
			list = append(list, check)
		}
	}
	return list
}

// checks returns the project's test commands. No text from the project becomes part of one.
func (p project) checks() (checks []Check) {
	add := func(dir, command string, spellings ...string) {
		checks = append(checks, Check{Command: command, Dir: dir, spellings: append(spellings, command)})
	}
	if p.has("go.mod") {
		add(p.dir, "go test ./...")
	}
	// `npm init` writes a test script that only fails.
	if script := p.script("test"); script != "" && !strings.Contains(script, "no test specified") {
		// npm can run any manager's scripts, unless there is no node_modules to run them from.
		manager := "npm"
		if p.nearest(".pnp.cjs") != "" {
			manager = "yarn"
		}
		add(p.dir, manager+" test", "npm test", "npm run test", "yarn test", "yarn run test", "pnpm test", "pnpm run test", "bun run test")
	}
	if workspace := p.above(p.memberOf); p.has("Cargo.toml") {
		add(cmp.Or(workspace, p.dir), cargoTest)
	}
	if python, runner := p.pythonTests(); runner != "" {
		spellings := []string{"python -m " + runner, "python3 -m " + runner, runner, "uv run " + runner, filepath.Join(filepath.Dir(python), runner)}
		command := python + " -m " + runner
		// Without an environment of the project's own, pytest may belong to another Python than the first.
		if _, err := exec.LookPath("pytest"); err == nil && python == systemPython && strings.HasPrefix(runner, "pytest") {
			command = runner
		}
		add(p.dir, command, append(spellings, python+" -m "+runner)...)
		checks[len(checks)-1].python = true
	}
	// Beside one of those, make would most likely run the same tests again.
	if _, _, found := p.makeRule("test"); found && len(checks) == 0 {
		add(p.dir, "make test")
	}
	return checks
}

const cargoTest = "cargo test --workspace --no-fail-fast"

// memberOf reports whether q is a Cargo workspace that p belongs to.
func (p project) memberOf(q project) bool {
	var manifest struct {
		Workspace *struct{ Exclude []string }
	}
	_ = toml.Unmarshal([]byte(q.read("Cargo.toml")), &manifest) // Cargo will say what is wrong with it
	return manifest.Workspace != nil && !slices.ContainsFunc(manifest.Workspace.Exclude, func(dir string) bool { return within(p.dir, path.Join(q.dir, dir)) })
}

// pythonPath makes Python import the code that lies beside the tests, and not an installed release of it.
func (p project) pythonPath() string {
	folders := []string{"."}
	if p.has("src") && !p.has("src/__init__.py") {
		folders = append(folders, "src")
	}
	return "PYTHONPATH=" + strings.Join(append(folders, filepath.SplitList(os.Getenv("PYTHONPATH"))...), string(os.PathListSeparator))
}

// pythonTests returns the interpreter, and the module and arguments that run the tests, if there are any.
func (p project) pythonTests() (python, runner string) {
	manifests := []string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt"}
	// A folder of scripts needs no manifest, but only the repository's top is known to be its top.
	if !p.has(manifests...) && (p.dir != "." || p.has("go.mod", "package.json", "Cargo.toml", "Makefile")) {
		return "", ""
	}
	python = systemPython
	for _, venv := range []string{"venv", ".venv"} {
		// The members of a workspace share the environment at its top.
		program := filepath.Join(venv, venvPython)
		if dir := p.nearest(program); dir != "" {
			python, _ = filepath.Rel(p.dir, filepath.Join(dir, program))
		}
	}
	// Whatever the project's own options, every test runs and each failure is listed.
	const pytest = "pytest -q -rfE --maxfail=0 --continue-on-collection-errors"
	if p.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(p.read(manifests...), "pytest") {
		return python, pytest
	}
	for _, dir := range []string{"tests", "test", "."} {
		entries, _ := os.ReadDir(p.path(dir))
		for _, entry := range entries {
			switch name, file := entry.Name(), filepath.Join(dir, entry.Name()); {
			case !p.has(file) || !strings.HasSuffix(name, ".py"):
			case strings.HasSuffix(name, "_test.py"): // unittest would not find it
				return python, pytest
			case strings.HasPrefix(name, "test") && strings.Contains(p.read(file), "TestCase"):
				return python, "unittest discover -s " + dir
			case strings.HasPrefix(name, "test"):
				return python, pytest
			}
		}
	}
	return "", ""
}

// A module is a folder with one language's manifest.
type module struct {
	dir, manifest string
	// name is what other manifests call it, and mentions has every name that its own may depend on.
	name     string
	mentions []string
}

// declaredName returns the name that a go.mod or a TOML manifest gives its module, or "".
func declaredName(manifest string) string {
	if found := match.Regexp(`(?m)^(?:module\s+"?|name\s*=\s*["'])([^"'\s]+)`).FindStringSubmatch(manifest); found != nil {
		return found[1]
	}
	return ""
}

func readModule(p project, manifest string) module {
	text := p.read(manifest)
	name := declaredName(text)
	if manifest == "package.json" {
		name, text = gjson.Get(text, "name").Str, gjson.Get(text, "[dependencies,devDependencies,peerDependencies,optionalDependencies]").Raw
	}
	// Python takes "_" for "-", and Cargo allows "name.workspace = true".
	plain := strings.NewReplacer("_", "-", ".workspace", "").Replace
	return module{p.dir, manifest, plain(name), match.Regexp(`[\pL\d./@-]+`).FindAllString(plain(text), -1)}
}

// affected returns the folders of the changed files, and those of all that depends on them:
// the modules that name theirs in a manifest, the members of a go.work, and a submodule's parent.
func affected(top project, changed, files []string) (dirs []string) {
	for _, file := range changed {
		dirs = append(dirs, top.at(path.Dir(file)).above(func(p project) bool { return !foreign(p.dir) }))
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	var modules []module
	for _, file := range files {
		if match.Listed("go.mod package.json Cargo.toml pyproject.toml", path.Base(file)) && !foreign(file) {
			modules = append(modules, readModule(top.at(path.Dir(file)), path.Base(file)))
		}
	}
	add := func(dir string) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for done := 0; done < len(dirs); { // the list grows as it is read
		here := top.at(dirs[done])
		done++
		if repository := here.nearest(".git"); repository != "" && repository != "." {
			add(path.Dir(repository))
		}
		home := here.above(func(p project) bool {
			return slices.ContainsFunc(modules, func(m module) bool { return m.dir == p.dir })
		})
		for _, used := range modules {
			if used.dir != home {
				continue
			}
			var members []string
			if used.manifest == "go.mod" {
				members = here.goWorkspace()
			}
			for _, m := range modules {
				together := slices.Contains(members, used.dir) && slices.Contains(members, m.dir)
				if m.dir != home && m.manifest == used.manifest && (together || slices.Contains(m.mentions, used.name)) {
					add(m.dir)
				}
			}
		}
	}
	return dirs
}

// goWorkspace returns the members of the go.work above p, which may import one another without saying so.
func (p project) goWorkspace() (members []string) {
	if p.dir = p.nearest("go.work"); p.dir != "" {
		for word := range strings.FieldsSeq(p.read("go.work")) {
			members = append(members, path.Join(p.dir, strings.Trim(word, `"()`)))
		}
	}
	return members
}
