//go:build unix

package verify

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/util/git"
	"jevctl/agent/util/git/gittest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkChange runs the checks of a project after a change, under real Codex.
func checkChange(t *testing.T, m *agenttest.Machine, change files) Check {
	t.Helper()
	ctx := agenttest.Context(t)
	repo, err := git.Open(ctx, m.Project)
	check(t, err)
	job := Job{Home: m.Paths, Dir: m.Project, Rights: cli.WorkspaceRights(m.Project), Store: git.Store{Repo: repo, Dir: m.Paths.Path("work")}}
	job.Before, err = job.Store.Snapshot(ctx)
	check(t, err)
	gittest.Write(t, m.Project, change)
	scratch, err := os.MkdirTemp(job.Store.Dir, "")
	check(t, err)

	status := func() string { return gittest.Git(t, m.Project, "status", "--porcelain", "--untracked-files=all") }
	untouched := status()
	checks, err := job.runChecks(ctx, m.CLI(), []string{"any"}, scratch)
	if err != nil || len(checks) != 1 {
		t.Fatalf("checks %v (%v)", checks, err)
	}
	if status() != untouched {
		t.Error("the check changed the project")
	}
	return checks[0]
}

func wantStatus(t *testing.T, c Check, status Status, output string) {
	t.Helper()
	if c.Status != status || !strings.Contains(c.Output, output) {
		t.Errorf("%s: %s, want %s with %q:\n%s", c, c.Status, status, output, c.Output)
	}
}

func TestGoTestsReallyRun(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	// Sharing a build cache between runs saves compiling the standard library each time.
	shared := filepath.Join(filepath.Dir(m.Dir), "..", "check-cache")
	check(t, os.MkdirAll(shared, 0o700))
	check(t, os.MkdirAll(cachesDir(m.Paths), 0o700))
	check(t, os.Symlink(shared, cacheOf(m.Paths, m.Project)))

	sum := func(body string) files {
		return files{"sum.go": "package sum\nfunc Sum(a, b int) int { return " + body + " }\n"}
	}
	gittest.Init(t, m.Project, files{
		"go.mod":      "module sum\ngo 1.21\n",
		"sum_test.go": "package sum\nimport \"testing\"\nfunc TestSum(t *testing.T) { t.TempDir(); if Sum(1, 2) != 3 { t.Fatal(\"wrong sum\") } }\n",
	})
	wantStatus(t, checkChange(t, m, sum("a + b")), Passed, "ok")
	wantStatus(t, checkChange(t, m, sum("a - b")), Failed, "wrong sum")
}

func TestNodeTestsReallyRun(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.OldCodex})
	agenttest.Need(t, "npm")
	sum := func(body string) files { return files{"sum.js": "module.exports = (a, b) => " + body} }
	gittest.Init(t, m.Project, files{
		"package.json":                `{"scripts":{"test":"node --test"}}`,
		".gitignore":                  "node_modules\n",
		"node_modules/three/index.js": "module.exports = 3",
		"sum.test.js":                 `require("node:test")("sum", () => require("assert").equal(require("./sum")(1, 2), require("three")))`,
	})
	wantStatus(t, checkChange(t, m, sum("a + b")), Passed, "pass 1")
	wantStatus(t, checkChange(t, m, sum("a - b")), Failed, "fail 1")
	wantStatus(t, checkChange(t, m, sum("a * b")), FailedBefore, "fail 1")
}

func TestRustTestsReallyRun(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	agenttest.Need(t, "cargo", "rustc")
	// In the machine's empty home, rustup would find no toolchain.
	sysroot, err := exec.Command("rustc", "--print", "sysroot").Output()
	check(t, err)
	m.Env = append(m.Env, "RUSTUP_HOME="+filepath.Join(strings.TrimSpace(string(sysroot)), "..", ".."), "RUSTUP_TOOLCHAIN="+os.Getenv("RUSTUP_TOOLCHAIN"))
	sum := func(body string) files {
		return files{"src/lib.rs": "pub fn sum(a: i32, b: i32) -> i32 { " + body + " }\n#[test] fn adds() { assert_eq!(sum(1, 2), 3); }\n"}
	}
	gittest.Init(t, m.Project, files{
		"Cargo.toml": "[package]\nname = 'sum'\nversion = '0.1.0'\n[lib]\ndoctest = false\n[workspace]\n",
		".gitignore": "target\nCargo.lock\n",
	})
	gittest.Write(t, m.Project, sum("a + b"))
	// Failed, rather than FailedBefore, shows that the earlier code was built and passed.
	wantStatus(t, checkChange(t, m, sum("a - b")), Failed, "1 failed")
	if _, err := os.Stat(filepath.Join(cacheOf(m.Paths, m.Project), "builds", "cargo", "debug")); err != nil {
		t.Errorf("the earlier state's build was not kept: %v", err)
	}
}

func TestPythonTestsReallyRun(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	agenttest.Need(t, "python3")
	sum := func(body string) files { return files{"src/adding.py": "def add(a, b): return " + body} }
	gittest.Init(t, m.Project, files{
		"pyproject.toml":    "",
		".gitignore":        ".venv\n",
		"tests/test_add.py": "import adding, unittest\nclass A(unittest.TestCase):\n def test(self): self.assertEqual(adding.add(1, 2), 3)\n",
	})
	// This is what `pip install -e .` leaves.
	const install = `import glob, os, venv
venv.create(".venv", symlinks=True)
print(os.path.abspath("src"), file=open(glob.glob(".venv/lib/*/site-packages")[0] + "/adding.pth", "w"))`
	cmd := exec.Command("python3", "-c", install)
	cmd.Dir = m.Project
	check(t, cmd.Run())
	wantStatus(t, checkChange(t, m, sum("a + b")), Passed, "Ran 1 test")
	wantStatus(t, checkChange(t, m, sum("a - b")), Failed, "-1 != 3")
}

func TestMakeBuildsTheEarlierStateApartFromTheWorkTree(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	agenttest.Need(t, "make")
	gittest.Init(t, m.Project, files{
		"Makefile":   "test: built\n\tgrep -f .env built\nbuilt: source\n\tcat source >built\n",
		".gitignore": "built\n.env\n", ".env": "right", "source": "right",
	})
	wantStatus(t, checkChange(t, m, files{"source": "wrong"}), Failed, "Error 1")
	// With the earlier build in its place, make would pass the wrong source next time.
	if built := m.ReadFile("built"); built != "wrong" {
		t.Errorf("the work tree's build output is %q", built)
	}
}

func TestACheckThatTheTaskAddedDidNotFailBefore(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	gittest.Init(t, m.Project, nil)
	wantStatus(t, checkChange(t, m, files{"package.json": `{"scripts":{"test":"false"}}`}), Failed, "")
}

func TestChecksThatCannotRun(t *testing.T) {
	for _, version := range []string{agenttest.NewCodex, agenttest.OldCodex} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, agenttest.Options{Codex: version})
			gittest.Init(t, m.Project, nil)
			sandbox := Sandbox{Codex: m.CLI(), Rights: cli.WorkspaceRights(m.Project), Cache: m.Paths.Path("cache")}
			run := func(command string) Check { return sandbox.Run(agenttest.Context(t), m.Project, command) }

			wantStatus(t, run(`touch inside "$TMPDIR/a" && mkdir -p "$GOCACHE" && echo written`), Passed, "written")
			wantStatus(t, run("no-such-tool"), MissingTool, "no-such-tool")
			outside := []string{filepath.Join(m.Home, "a"), m.Paths.Path("a"), m.Paths.Path("cache", "a"), filepath.Join(m.Project, ".git", "a")}
			wantStatus(t, run("touch "+strings.Join(outside, " ")), Refused, "touch")
			for _, path := range outside {
				if _, err := os.Lstat(path); err == nil {
					t.Errorf("a check wrote %s", path)
				}
			}

			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan Check)
			go func() { ended <- sandbox.Run(ctx, m.Project, "touch started; sleep 600 & sleep 600") }()
			agenttest.Eventually(t, "the check to start", func() bool {
				_, err := os.Stat(filepath.Join(m.Project, "started"))
				return err == nil
			})
			cancel()
			wantStatus(t, agenttest.Await(t, "the check to end", ended), TimedOut, "")
			agenttest.Eventually(t, "its children to end", func() bool { return len(m.Processes()) == 0 })

			// Codex exits 1 here, as a failing test would.
			sandbox.Rights, _ = cli.ThreadRights(`{"type":"a later kind"}`, m.Project, false)
			wantStatus(t, run("true"), Refused, "invalid")
		})
	}
}

func TestNetworkFollowsTheThread(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	const online = `{"type":"managed","network":"enabled","file_system":{"type":"restricted","entries":[
		{"path":{"type":"special","value":{"kind":"root"}},"access":"read"}]}}`
	for _, c := range []struct {
		profile string
		network bool
		want    Status
	}{{online, true, Passed}, {online, false, Refused}, {`{"type":"disabled"}`, true, Passed}, {`{"type":"external"}`, true, Refused}} {
		rights, err := cli.ThreadRights(c.profile, m.Project, c.network)
		check(t, err)
		sandbox := Sandbox{Codex: m.CLI(), Rights: rights, Cache: m.Paths.Path("cache")}
		const listen = `node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => s.close())'`
		wantStatus(t, sandbox.Run(agenttest.Context(t), m.Project, listen), c.want, "")
	}
}
