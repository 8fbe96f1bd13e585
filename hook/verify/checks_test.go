//go:build unix

package verify

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/git"
	"jevctl/agent/util/git/gittest"
)

type files = map[string]string

func TestDetect(t *testing.T) {
	t.Setenv("PATH", "")
	const (
		node   = `{"scripts":{"test":"node --test"}}`
		pytest = " -m pytest -q -rfE --maxfail=0 --continue-on-collection-errors"
	)
	for _, c := range []struct {
		files         files
		changed, want string
	}{
		{files{"go.mod": "", "Makefile": "test:\n"}, "a/b.go c.go", "[go test ./...]"},
		{files{"package.json": "\ufeff" + node}, "a.js", "[npm test]"},
		{files{"package.json": node, ".pnp.cjs": ""}, "a.js", "[yarn test]"},
		{files{"package.json": `{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`}, "a.js", "[]"},
		{files{"Cargo.toml": ""}, "src/lib.rs", "[" + cargoTest + "]"},
		{files{"go.mod": ""}, "README.md docs/guide.rst LICENSE", "[]"},
		{files{"go.mod": ""}, "testdata/want.md", "[go test ./...]"},
		{files{"Cargo.toml": "[workspace]\nexclude = ['x']", "a/Cargo.toml": "", "x/Cargo.toml": ""}, "a/src/lib.rs x/a.rs", "[" + cargoTest + " " + cargoTest + " (in x)]"},
		{files{"go.work": "use (\n./lib\n./app\n)", "lib/go.mod": "module lib", "app/go.mod": "", "other/go.mod": ""}, "lib/a.go", "[go test ./... (in lib) go test ./... (in app)]"},
		{files{"lib/go.mod": "module x.org/lib", "app/go.mod": "replace x.org/lib => ../lib", "other/go.mod": "require x.org/library v1"}, "lib/a.go", "[go test ./... (in lib) go test ./... (in app)]"},
		{files{
			"a/package.json": `{"name":"@x/a"}`, "b/package.json": `{"name":"b","dependencies":{"@x/a":"*"}}`,
			"c/package.json": `{"devDependencies":{"b":"*"},` + node[1:], "d/package.json": node,
		}, "a/index.js", "[npm test (in c)]"},
		{files{"go.mod": "", "sub/.git": "", "sub/package.json": node}, "sub/a.js", "[npm test (in sub) go test ./...]"},
		{files{".venv/bin/python": "", "lib/pyproject.toml": "name = 'my_lib'", "app/pyproject.toml": "dependencies = ['my-lib>=1', 'pytest']"}, "lib/a.py", "[../.venv/bin/python" + pytest + " (in app)]"},
		{files{"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""}, "a.py", "[.venv/bin/python" + pytest + "]"},
		{files{"setup.py": "", "tests/test_a.py": "def test_a(): pass"}, "a.py", "[python3" + pytest + "]"},
		{files{"setup.py": "", "tests/test_a.py": "class A(TestCase)"}, "a.py", "[python3 -m unittest discover -s tests]"},
		{files{"a_test.py": ""}, "a.py", "[python3" + pytest + "]"},
		{files{"tests/test_a.py": "class A(TestCase)"}, "tests/test_a.py", "[python3 -m unittest discover -s tests]"},
		{files{"go.mod": "", "test_a.py": ""}, "a.go", "[go test ./...]"},
		{files{"Makefile": "check test: all\n"}, "a.c", "[make test]"},
		{files{"requirements.txt": ""}, "a.py", "[]"},
		{files{"Makefile": "all:\r\ntest : all\r\n"}, "a.c", "[make test]"},
		{files{"Makefile": "test := 1\ntest ::= 1\ntests:\n\techo test: 1\n# test: no\n"}, "a.c", "[]"},
		{files{"api/go.mod": "", "web/package.json": node, "cli/Cargo.toml": ""}, "api/x/a.go web/a.js README", "[go test ./... (in api) npm test (in web)]"},
		{files{"go.mod": "", "testdata/app/package.json": node}, "testdata/app/a.js", "[go test ./...]"},
	} {
		root := t.TempDir()
		gittest.Write(t, root, c.files)
		if got := fmt.Sprint(detect(project{root: root}, strings.Fields(c.changed), slices.Sorted(maps.Keys(c.files)))); got != c.want {
			t.Errorf("%v: got %s, want %s", c.files, got, c.want)
		}
	}
}

func TestWhichCommandsStopAtAFailure(t *testing.T) {
	root := t.TempDir()
	gittest.Write(t, root, files{
		"Makefile":     "one: lint a.c # all\n\t@echo testing\n\t$(GO) test \\\n\t./...\n\t@echo done\nlint:\n\tgo vet\nboth: one py\npy:\n\tpytest\n",
		"package.json": `{"scripts":{"test":"npm run lint && jest","lint":"eslint src test","a.b":"jest","posta.b":"tsd","all":"run-s a b"}}`,
	})
	for command, want := range map[string]bool{
		"make one": false, "make lint py": false, "make both": true, "make py lint": true, "npm test": false, "npm run a.b": true, "yarn all": true,
		cargoTest: false, "cargo test": true, "cd web && jest": false, "pytest && mypy .": true, "./check": false,
	} {
		if here := (project{root: root, dir: "."}); here.stopsEarly(command) != want {
			t.Errorf("%s: got %v for %q", command, !want, here.steps(command, 4))
		}
	}
}

func TestDetectDoesNotOpenAPipe(t *testing.T) {
	root := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(root, "package.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := detect(project{root: root}, []string{"a.js"}, []string{"package.json"}); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestTheInnermostProjectsChecksApply(t *testing.T) {
	root := gittest.New(t, nil)
	t.Setenv("HOME", filepath.Dir(root))
	settings := config.Verify{Checks: []string{"general"}, Projects: map[string]config.Project{
		"~/" + filepath.Base(root) + "/web/": {Checks: []string{"web"}},
		root + "/web/admin":                  {Checks: []string{"admin"}},
	}}
	for dir, want := range map[string]string{"website": "[general]", "web/src": "[web (in web)]", "web/admin": "[admin (in web/admin)]"} {
		if got := fmt.Sprint(Configured(settings, root, filepath.Join(root, dir))); got != want {
			t.Errorf("%s: got %s, want %s", dir, got, want)
		}
	}
}

func TestAProjectsTableHoldsInItsWorktrees(t *testing.T) {
	root := gittest.New(t, files{"go.mod": "", "web/package.json": `{"scripts":{"test":"x"}}`, "db/Makefile": "test:"})
	linked := filepath.Join(gittest.New(t, nil), "linked")
	gittest.Git(t, root, "worktree", "add", "--quiet", linked)
	settings, err := config.Parse(fmt.Appendf(nil, `[verify.projects]
		'%[1]s' = {mode = "always"}
		'%[1]s/web' = {checks = ["lint"]}
		'%[1]s/db' = {checks = [], mode = "off"}`, root))
	check(t, err)
	for _, top := range []string{root, linked} {
		for dir, want := range map[string]string{".": "always [] true", "web": "always [lint (in web)] false", "db": "off [] false"} {
			checks := Configured(settings.Verify, top, filepath.Join(top, dir))
			if got := fmt.Sprint(ModeIn(settings.Verify, filepath.Join(top, dir)), " ", checks, checks == nil); got != want {
				t.Errorf("%s in %s: got %s, want %s", dir, top, got, want)
			}
		}
		// They also hold for a thread at the top that edits those folders.
		job := Job{Settings: settings, Dir: top, Store: git.Store{Repo: &git.Repo{Root: top}}}
		v := verification{Job: job, Result: Result{Changed: []string{"a.go", "web/a.js", "db/a.sql"}}}
		if got := fmt.Sprint(v.plan()); got != "[lint (in web) go test ./...]" {
			t.Errorf("in %s: planned %s", top, got)
		}
	}
	if _, err := config.Parse([]byte("[verify.projects.'/a']\nmode = 'sometimes'")); err == nil {
		t.Error("an unknown mode was accepted")
	}
}

func TestAnAdministratorsRulesCount(t *testing.T) {
	rules := []byte(`rules.prefix_rules = [{pattern = [{any_of = ["make", "go"]}, {token = "test"}], decision = "prompt"}]`)
	for command, want := range map[string]bool{"go test ./...": true, "make test": true, "make": false, "npm test": false} {
		if restricts(rules, strings.Fields(command)) != want {
			t.Errorf("%s: got %v", command, !want)
		}
	}
}

func TestOnlyUnusedCachesArePruned(t *testing.T) {
	h := home.Home{Dir: t.TempDir(), Codex: t.TempDir()}
	gittest.Write(t, cachesDir(h), files{"old/builds/a": "", "used/builds/a": "", "used/tmp-1/a": "", "used/tmp-2/a": "", "used/1/layers/0/a": ""})
	for name, days := range map[string]int{"old": 15, "used": 13, "used/builds": 99, "used/tmp-1": 2, "used/1/layers": 2} {
		check(t, os.Chtimes(filepath.Join(cachesDir(h), name), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	PruneCaches(h)
	if left, err := fs.Glob(os.DirFS(cachesDir(h)), "*/*/*"); fmt.Sprint(left) != "[used/builds/a used/tmp-2/a]" {
		t.Errorf("left %v (%v)", left, err)
	}
	for i := range maxCaches {
		gittest.Write(t, cachesDir(h), files{fmt.Sprint("new", i, "/a"): ""})
	}
	check(t, os.Chtimes(filepath.Join(cachesDir(h), "used"), time.Time{}, time.Now().Add(-time.Hour)))
	PruneCaches(h)
	if left, _ := fs.Glob(os.DirFS(cachesDir(h)), "*"); len(left) != maxCaches || slices.Contains(left, "used") {
		t.Errorf("left %v", left)
	}
}
