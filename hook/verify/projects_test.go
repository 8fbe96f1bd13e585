//go:build unix

package verify

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/agent/util/git"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
	"jevctl/hook/verify/view"
)

func TestMain(m *testing.M) {
	if err := view.Enter(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A bench is a project whose checks run under real Codex.
type bench struct {
	*agenttest.Machine
	t   testing.TB
	job Job
}

func newBench(t testing.TB, version string, committed files) *bench {
	t.Helper()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
	gittest.Init(t, m.Project, committed)
	b := &bench{m, t, Job{Home: m.Paths, Settings: config.Default(), Dir: m.Project, Rights: cli.WorkspaceRights(m.Project)}}
	b.job.Settings.Verify.Timeout.Duration = agenttest.Patience
	return b
}

// inBothViews runs a test with an overlay, and with a copy as on macOS and Windows.
func inBothViews(t *testing.T, committed files, test func(*testing.T, *bench)) {
	t.Parallel()
	for name, copyOnly := range map[string]bool{"overlay": false, "copy": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, agenttest.NewCodex, committed)
			b.job.copyOnly = copyOnly
			test(t, b)
		})
	}
}

func (b *bench) shell(script string) {
	b.t.Helper()
	if result := b.Run("sh", "-ec", script); result.ExitCode != 0 {
		b.t.Fatalf("%s: %+v", script, result)
	}
}

// shareGoCache saves compiling the standard library for each test.
func (b *bench) shareGoCache() {
	repo, err := git.Open(agenttest.Context(b.t), b.Project, writable.Folders{})
	check(b.t, err)
	cache, err := cacheOf(b.Paths, repo)
	check(b.t, err)
	shared := filepath.Join(b.Dir, "..", "..", "check-cache", "builds")
	check(b.t, os.MkdirAll(shared, 0o700))
	check(b.t, os.Symlink(shared, filepath.Join(cache, "builds")))
}

// try makes a change, in which "" deletes a file, runs its checks and undoes it. They must leave every file as it was.
func (b *bench) try(change files) []Check {
	b.t.Helper()
	ctx, job := agenttest.Context(b.t), b.job
	repo, err := git.Open(ctx, Scope(job.Settings.Verify, job.Dir), writable.Folders{})
	check(b.t, err)
	job.Store = git.Store{Repo: repo, Dir: b.t.TempDir()}
	job.Before, err = job.Store.Snapshot(ctx)
	check(b.t, err)
	for name, text := range change {
		path := filepath.Join(job.Dir, name)
		if old, err := os.ReadFile(path); err == nil {
			defer b.WriteFile(path, string(old))
		} else {
			defer os.Remove(path)
		}
		if b.WriteFile(path, text); text == "" {
			check(b.t, os.Remove(path))
		}
	}
	untouched := gittest.Fingerprint(b.t, repo.Root)
	v := verification{Job: job, codex: b.CLI()}
	check(b.t, v.findWork(ctx))
	check(b.t, v.runChecks(ctx))
	if gittest.Fingerprint(b.t, repo.Root) != untouched {
		b.t.Error("the checks changed the project")
	}
	return v.Checks
}

// want compares each check's status and new failures.
func (b *bench) want(want string, change files) []Check {
	b.t.Helper()
	checks := b.try(change)
	var got []string
	for _, c := range checks {
		got = append(got, strings.TrimSpace(string(c.Status)+" "+strings.Join(c.NewFailures, ", ")))
	}
	if text := strings.ReplaceAll(strings.Join(got, "; "), " did not build or run to its end", "!"); text != want {
		b.t.Errorf("got %q, want %q, after %q:\n%#v", text, want, change, checks)
	}
	return checks
}

func TestGo(t *testing.T) {
	t.Parallel()
	sum := func(body string) files {
		return files{"sum.go": "package sum\nfunc Sum(a, b int) int { return " + body + " }\n"}
	}
	b := newBench(t, agenttest.NewCodex, files{
		"go.mod": "module sum\ngo 1.21\n", "sum.go": sum("a + b")["sum.go"], "broken/a.go": "package broken\nvar a int = \"\"\n",
		"sum_test.go": `package sum
import ("net"; "testing")
func TestRed(t *testing.T) { t.Fatal("operation not permitted") }
func TestListens(t *testing.T) { if _, err := net.Listen("tcp", "127.0.0.1:0"); err != nil { t.Fatal(err) } }
func TestSum(t *testing.T) { t.Run("small", func(t *testing.T) { if Sum(1, 2) != 3 { t.Fail() } }) }`,
	})
	b.shareGoCache()
	if old := fmt.Sprint(b.want("failed_before", sum("b + a"))[0].OldFailures); strings.Contains(old, "TestListens") || !strings.Contains(old, "sum TestRed") {
		t.Errorf("old failures: %s", old)
	}
	b.want("failed sum TestSum, sum TestSum/small", sum("a - b"))
	b.want("failed sum!", sum("nothing"))
	b.want("not_comparable", files{"broken/b.go": "package broken\n"})
}

func TestGoDependents(t *testing.T) {
	t.Parallel()
	b := newBench(t, agenttest.OldCodex, files{
		"go.work": "go 1.21\nuse (\n./app\n./lib\n)\n", "app/go.mod": "module app\ngo 1.21\n", "app/a.go": "package app\nimport \"lib\"\nvar A = lib.Old\n",
	})
	source := gittest.New(t, files{"go.mod": "module lib\ngo 1.21\n", "lib.go": "package lib\nvar Old = 1\n"})
	gittest.Git(t, b.Project, "submodule", "add", "--quiet", source, "lib")
	b.shareGoCache()
	// The thread need not even start outside the submodule.
	b.job.Dir = filepath.Join(b.Project, "lib")
	b.want("passed; failed app!", files{"lib.go": "package lib\nvar New = 1\n"})
}

func TestPytest(t *testing.T) {
	const tests = `import adding, pytest
def test_red(): assert False
@pytest.mark.parametrize("name", ["a - b"])
def test_add(name): assert adding.add(1, 2) == 3`
	add := func(body string) files { return files{"lib/adding.py": "def add(a, b): return " + body} }
	inBothViews(t, files{
		"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-x'", ".gitignore": ".venv\n", "lib/adding.py": "def add(a, b): return a + b",
		"tests/test_add.py": tests, "tests/test_extra.py": "import an_optional_package",
	}, func(t *testing.T, b *bench) {
		agenttest.Need(t, "pytest")
		// This is what `pip install -e .` leaves.
		b.shell(`python3 -m venv --without-pip --system-site-packages .venv; echo "$PWD/lib" >"$(echo .venv/lib/*/site-packages)/adding.pth"`)
		b.want("failed_before", add("b + a"))
		b.want("failed tests/test_add.py test_add[a - b]", add("a - b"))
		b.want("failed tests/test_add.py!", files{"lib/adding.py": ""})
	})
}

func TestCargo(t *testing.T) {
	sum := func(body string) files {
		return files{"sum/src/lib.rs": "pub fn sum(a: i32, b: i32) -> i32 { " + body + " }\n#[test] fn red() { panic!() }\n"}
	}
	manifest := func(name, more string) string {
		return "[package]\nname = '" + name + "'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n" + more
	}
	inBothViews(t, files{
		"Cargo.toml": "[workspace]\nmembers = ['sum', 'user']\nresolver = '2'", ".gitignore": "target\nCargo.lock\n",
		"sum/Cargo.toml": manifest("sum", ""), "sum/src/lib.rs": sum("a + b")["sum/src/lib.rs"],
		"user/Cargo.toml": manifest("user", "[dependencies]\nsum.path = '../sum'"), "user/src/lib.rs": "#[test] fn adds() { assert_eq!(sum::sum(1, 2), 3); }",
	}, func(t *testing.T, b *bench) {
		agenttest.Need(t, "cargo", "rustc")
		// In the machine's empty home, rustup would find no toolchain.
		sysroot, err := exec.Command("rustc", "--print", "sysroot").Output()
		check(t, err)
		b.Env = append(b.Env, "RUSTUP_HOME="+filepath.Join(strings.TrimSpace(string(sysroot)), "..", ".."), "RUSTUP_TOOLCHAIN="+os.Getenv("RUSTUP_TOOLCHAIN"))
		b.want("failed user adds", sum("a - b"))
		// The kept build is of the broken code, and newer than any file of the project.
		b.want("failed_before", files{"user/notes.toml": "#"})
		b.want("failed the project!", sum("nothing"))
	})
}

func TestJavaScript(t *testing.T) {
	const tests = "\nconst assert = require('assert'), sum = require('./sum.cjs')\ntest('red', () => assert(false))\ntest('adds', () => assert.equal(sum(1, 2), require('three')))"
	for script, c := range map[string]struct{ head, wrong, broken string }{
		"node --test":                      {"const test = require('node:test')", "PROJECT/sum.test.js adds", "PROJECT/sum.test.js!"},
		"node --test --test-reporter=spec": {"const test = require('node:test')", "adds", "PROJECT/sum.test.js!"},
		"jest":                             {"", "./sum.test.js adds", "./sum.test.js!"},
		"vitest --globals":                 {"", "sum.test.js adds", "sum.test.js!"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			agenttest.Need(t, "npm")
			b := newBench(t, agenttest.NewCodex, files{
				"package.json": `{"scripts":{"test":"` + script + `"}}`, ".gitignore": "node_modules\n", "node_modules/three/index.js": "module.exports = 3",
				"sum.cjs": "module.exports = (a, b) => a + b", "sum.test.js": c.head + tests,
			})
			if c.head == "" {
				runners := filepath.Join(os.Getenv("JEVCTL_TEST_CODEX"), "js-runners", "node_modules")
				if _, err := os.Stat(runners); err != nil {
					agenttest.Missing(t, "Jest and Vitest, which .ci/run installs")
				}
				check(t, os.Symlink(runners, filepath.Join(b.Dir, "node_modules")))
			}
			inProject := strings.NewReplacer("PROJECT", b.Project).Replace
			b.want("failed "+inProject(c.wrong), files{"sum.cjs": "module.exports = (a, b) => a - b"})
			b.want("failed "+inProject(c.broken), files{"sum.cjs": "not JavaScript"})
			if script == "node --test" {
				b.want("failed_before", files{"sum.cjs": "module.exports = (a, b) => b + a"})
			}
		})
	}
}

func TestChecksHaveAllOfTheProjectAndChangeNoneOfIt(t *testing.T) {
	inBothViews(t, files{
		"Makefile":   "test: built\n\tgrep -q rows dev.db && echo >dev.db && rm -r gen/a && git log -1 && grep -q content big.bin && grep -f .env built\nbuilt: source\n\tcat source >built\n",
		".gitignore": "built\n.env\ndev.db\ngen\n", ".env": "right", "source": "right", "dev.db": "rows", "gen/a/b": "generated",
	}, func(t *testing.T, b *bench) {
		agenttest.Need(t, "make", "git-lfs")
		b.shell(`git lfs install --local; git lfs track '*.bin'; echo content >big.bin; touch -d yesterday big.bin
			git add .; git -c user.name=T -c user.email=t@example.com commit -qm LFS; make built`)
		b.want("passed", files{"source": "right too"})
		b.want("failed", files{"source": "wrong"})
		b.shell("git status; touch -d yesterday big.bin; git status; make built")
		b.want("failed", files{"big.bin": "emptied"})
	})
}

func TestADetectedCheckObeysCodexsRules(t *testing.T) {
	t.Parallel()
	agenttest.Need(t, "make")
	b := newBench(t, agenttest.OldCodex, files{"Makefile": "test:\n\ttrue", "py/pytest.ini": ""})
	edit := files{"a.c": "int a;"}
	for rule, want := range map[string]string{`"allow")`: "passed", `"forbidden")`: "forbidden", `"prompt")`: "forbidden", `"unfinished`: "forbidden"} {
		b.WriteFile(b.CodexFile("rules/a.rules"), `prefix_rule(pattern=["make", "test"], decision=`+rule)
		b.want(want, edit)
	}
	b.WriteFile(b.CodexFile("rules/a.rules"), "")
	b.WriteFile(".codex/rules/a.rules", `prefix_rule(pattern=[["pytest", "make"]], decision="forbidden")`)
	b.want("forbidden", files{"py/a.py": "a = 1"})
	b.job.Settings.Verify.Checks = []string{"make test"}
	b.want("passed", edit)
}

func TestWhoseFaultAFailureIs(t *testing.T) {
	t.Parallel()
	b := newBench(t, agenttest.NewCodex, files{"run.sh": "true", ".gitignore": "dist\n"})
	b.want("failed", files{"package.json": `{"scripts":{"test":"false"}}`})
	b.job.Settings.Verify.Checks = []string{"sh run.sh"}
	b.want("failed", files{"run.sh": "echo Read-only file system; no-such-tool"})
	const red = "echo 'not ok 1 - a'; echo '# pass 0'; false"
	b.want("flaky a", files{"run.sh": `mkdir -p "$GOCACHE"; test -e "$GOCACHE/ran" && exit; touch "$GOCACHE/ran"; ` + red})

	// The earlier run would use what was built from the task's code.
	b.WriteFile("run.sh", red)
	b.want("failed_before", files{"a.ts": "a"})
	r := verification{Job: b.job, sandbox: Sandbox{view: &view.View{Root: t.TempDir()}}}
	r.Store.Repo, _ = git.Open(t.Context(), b.Project, writable.Folders{})
	r.Authors = &Authors{Since: time.Now().Add(-time.Minute)}
	if b.WriteFile("dist/a.js", "a"); !r.generatedSince(t.Context(), ".", time.Now()) {
		t.Error("code that the task generated went unnoticed")
	}
}
