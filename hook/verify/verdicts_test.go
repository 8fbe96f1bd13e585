//go:build unix

package verify

import (
	"os"
	"path/filepath"
	"testing"

	"jevctl/agent/agenttest"
)

func TestAnOldFailureUnderANewName(t *testing.T) {
	t.Parallel()
	agenttest.Need(t, "pytest")
	const red, green = "def test_red(): assert False\n", "def test_green(): import a; assert a.n == 1\n"
	b := newBench(t, agenttest.NewCodex, files{"pytest.ini": "", "a.py": "n = 1", "test_a.py": red + green})
	b.want("failed_before", files{"test_a.py": "", "test_moved.py": red + green})
	b.want("not_comparable", files{"test_a.py": "def test_renamed(): assert False\n" + green})
	b.want("failed test_a.py test_green", files{"test_a.py": green, "a.py": "n = 2"})
}

func TestAnOldFailureThatHidesLaterSteps(t *testing.T) {
	t.Parallel()
	agenttest.Need(t, "make")
	b := newBench(t, agenttest.NewCodex, files{
		"Makefile": "test:\n\tsh first\n\tsh second\n", "first": "echo 'not ok 1 - a'; echo '# pass 1'; false", "second": "true",
	})
	b.want("not_comparable", files{"second": "false"})
}

func TestACheckThatNoLongerRunsTestsHasNotPassed(t *testing.T) {
	t.Parallel()
	agenttest.Need(t, "npm")
	b := newBench(t, agenttest.NewCodex, files{"package.json": `{"scripts":{"test":"node --test"}}`, "a.test.js": "require('node:test')('a', () => {})"})
	b.want("not_comparable", files{"a.test.js": ""})
	b.want("not_comparable", files{"package.json": `{"scripts":{"test":"true"}}`})
}

func TestAFlakyCheckOfAnUnknownRunnerFailsNoTask(t *testing.T) {
	t.Parallel()
	b := newBench(t, agenttest.NewCodex, files{"a": "1"})
	b.job.Settings.Verify.Checks = []string{`mkdir -p "$GOCACHE"; ! mkdir "$GOCACHE/ran"`}
	b.want("flaky", files{"a": "2"})
}

// An environment outside the project, as Poetry and Conda make, names the project by its own path.
func TestAnEditableInstallOutsideTheProject(t *testing.T) {
	const test = "import adding\ndef test_add(): assert adding.add(1, 2) == 3"
	inBothViews(t, files{"pyproject.toml": "", "lib/adding.py": "def add(a, b): return a + b", "test_add.py": test}, func(t *testing.T, b *bench) {
		agenttest.Need(t, "pytest")
		b.shell(`python3 -m venv --without-pip --system-site-packages ~/env; echo "$PWD/lib" >"$(echo ~/env/lib/*/site-packages)/adding.pth"`)
		b.job.Settings.Verify.Checks = []string{b.Home + "/env/bin/python -m pytest -q"}
		want := "failed test_add.py test_add"
		if b.job.copyOnly {
			want = "not_comparable"
		}
		b.want(want, files{"lib/adding.py": "def add(a, b): return a - b"})
	})
}

func TestLinksAndAbsolutePathsLeadToNoneOfTheUsersFiles(t *testing.T) {
	const script = `echo >"$(cat db-path)"; echo >outside/a; echo >by-alias/b; echo >node_modules/lib/b
		git -c user.name=T -c user.email=t@example.com commit -qam check; git tag check; git -C sub tag check
		grep -q kept far && grep -q right node_modules/lib/a && grep -q right by-alias/a`
	inBothViews(t, files{"run.sh": script, "lib/a": "right", ".gitignore": "node_modules\n*.db\n"}, func(t *testing.T, b *bench) {
		b.shell(`git -c protocol.file.allow=always submodule -q add "$PWD" sub; git -c user.name=T -c user.email=t@example.com commit -qm sub
			git worktree add -q ~/trees/linked; cd ~/trees/linked; git -c protocol.file.allow=always submodule -q update --init
			mkdir node_modules ~/outside; echo kept >~/outside/a; echo rows >dev.db; echo "$PWD/dev.db" >db-path; ln -s "$PWD" ~/alias
			ln -s ../lib node_modules/lib; ln -s ~/alias/lib by-alias; ln -s ~/outside outside; ln -s ../../outside/a far`)
		b.job.Dir, b.job.Settings.Verify.Checks = filepath.Join(b.Home, "trees", "linked"), []string{"sh run.sh"}
		b.want("passed", files{"lib/a": "right too"})
		b.want("failed", files{"lib/a": "wrong"})
		b.shell(`cd ~/trees/linked; test -z "$(git tag; git -C sub tag; git log --grep check)"`)
		if text, _ := os.ReadFile(filepath.Join(b.Home, "outside", "a")); string(text) != "kept\n" {
			t.Errorf("a file outside the project holds %q", text)
		}
	})
}

func TestBorrowedPackagesAreWritableButUnchanged(t *testing.T) {
	inBothViews(t, files{".gitignore": "node_modules"}, func(_ *testing.T, b *bench) {
		b.shell("mkdir -p ~/main/node_modules/a; ln -s ~/main/node_modules .")
		b.job.Settings.Verify.Checks = []string{"mkdir node_modules/a/temp"}
		b.want("passed", files{"a.js": "1"})
		b.shell("test ! -e node_modules/a/temp")
	})
}
