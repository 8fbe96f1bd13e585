//go:build unix

package verify

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/git/gittest"
)

type files = map[string]string

func TestDetect(t *testing.T) {
	const (
		node   = `{"scripts":{"test":"node --test"}}`
		pytest = " -m pytest -q -p no:cacheprovider"
	)
	for _, c := range []struct {
		files         files
		changed, want string
	}{
		{files{"go.mod": "", "Makefile": "test:\n"}, "a/b.go c.go", "[go test ./...]"},
		{files{"package.json": "\ufeff" + node}, "a.js", "[npm test]"},
		{files{"package.json": node, ".pnp.cjs": ""}, "a.js", "[yarn test]"},
		{files{"package.json": `{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`}, "a.js", "[]"},
		{files{"Cargo.toml": ""}, "src/lib.rs", "[cargo test]"},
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
		if got := fmt.Sprint(detect(root, strings.Fields(c.changed))); got != c.want {
			t.Errorf("%v: got %s, want %s", c.files, got, c.want)
		}
	}
}

func TestDetectDoesNotOpenAPipe(t *testing.T) {
	root := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(root, "package.json"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := detect(root, []string{"a.js"}); len(got) > 0 {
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

func TestOutputIsBounded(t *testing.T) {
	output := newOutput()
	fmt.Fprint(output, "first")
	for range 1000 {
		fmt.Fprint(output, strings.Repeat("x", 9999))
	}
	fmt.Fprint(output, "last")
	if text := output.String(); len(text) > 256<<10 || !strings.HasPrefix(text, "first") || !strings.HasSuffix(text, "last") {
		t.Errorf("kept %d bytes", len(text))
	}
}

func TestOnlyUnusedCachesArePruned(t *testing.T) {
	h := home.Home{Dir: t.TempDir(), Codex: t.TempDir()}
	gittest.Write(t, cachesDir(h), files{"old/builds/a": "", "used/builds/a": "", "used/tmp1/a": "", "used/tmp2/a": ""})
	for name, days := range map[string]int{"old": 15, "used": 13, "used/builds": 99, "used/tmp1": 2} {
		check(t, os.Chtimes(filepath.Join(cachesDir(h), name), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	PruneCaches(h)
	if left, err := fs.Glob(os.DirFS(cachesDir(h)), "*/*"); fmt.Sprint(left) != "[used/builds used/tmp2]" {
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
