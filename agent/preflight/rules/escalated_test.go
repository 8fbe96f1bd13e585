package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
)

// A session is a thread in an ordinary project, where every class passes until a test changes something.
type session struct {
	testing.TB
	home, workspace string
	thread          Thread
	// definitions and exports go into the snapshot of the thread's shell.
	definitions, exports string
	action               review.Action
}

func newSession(t testing.TB) *session {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("the rules read only POSIX shells")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &session{TB: t, home: home, workspace: home + "/project"}
	s.thread = Thread{ID: "thread", Workspace: s.workspace, TempReadOnly: true}
	s.action = review.Action{Tool: review.ToolExec, Cwd: s.workspace, SandboxPermissions: "require_escalated", Command: []string{"/bin/sh", "-lc", ""}}
	gittest.Init(t, s.workspace, map[string]string{
		".gitignore": ".env\n!.env.example\n", ".env.example": "x", "AGENTS.md": "x", ".github/workflows/ci.yml": "x", "src/a.go": "x", "docs/a.md": "x",
	})
	s.git("remote add origin https://github.com/me/app.git")
	s.git("branch -M main")
	s.write("project/src/a.go project/src/new.go project/.env notes/a.txt .ssh/id_rsa bin/gh bin/jq")
	return s
}

func (s *session) git(command string) { gittest.Git(s, s.workspace, strings.Fields(command)...) }

func (s *session) set(key, value string) { gittest.Git(s, s.workspace, "config", "--add", key, value) }

// write makes executable files, by their paths from the home folder.
func (s *session) write(names string) {
	for name := range strings.FieldsSeq(names) {
		gittest.Write(s, s.home, map[string]string{name: "# changed\n"})
		if err := os.Chmod(filepath.Join(s.home, name), 0o700); err != nil {
			s.Fatal(err)
		}
	}
}

func (s *session) link(name, target string) {
	if err := os.Symlink(target, filepath.Join(s.home, name)); err != nil {
		s.Fatal(err)
	}
}

func (s *session) snapshot() Places {
	gittest.Write(s, s.home, map[string]string{".codex/shell_snapshots/thread.1.sh": fmt.Sprintf(
		"# Snapshot file\n%s\n# exports\ndeclare -x HOME=%q\nexport PATH=%q\nexport GIT_CONFIG_NOSYSTEM=1\n%s\n",
		s.definitions, s.home, s.home+"/bin:/usr/bin:/bin", strings.ReplaceAll(s.exports, "HOME/", s.home+"/"))})
	return Places{Home: s.home, Private: []string{s.home + "/.codex"}, Snapshots: s.home + "/.codex/shell_snapshots"}
}

func (s *session) expect(script string, want Kind) Result {
	s.Helper()
	s.action.Command[2] = script
	got := Check(s.Context(), s.action, s.thread, s.snapshot())
	if want == "" && len(got.Findings) > 0 || want != "" && !slices.ContainsFunc(got.Findings, func(f Finding) bool { return f.Kind == want }) {
		s.Errorf("%q: got %v, want %q", script, got.Findings, want)
	}
	return got
}

func TestEscalations(t *testing.T) {
	t.Parallel()
	s := newSession(t)
	s.link("project/docs/key", "../../.ssh/id_rsa")
	s.git("add docs")
	s.git("commit -m link")
	gittest.Write(t, s.workspace, map[string]string{"large": strings.Repeat("x", maxQuickBytes+1)})
	s.link("project/process", "/proc/self")
	s.write("project/nested/.git/HEAD project/bare/HEAD")
	for want, scripts := range map[Kind][]string{
		"": {
			"ls -la src ~/notes && cat ../notes/a.txt", "sed -n '1,20p' src/*.go | wc -l", "grep -rn x src", "rg -n x src", "git log | rg x",
			"cd src && git status --short", "git -C src diff -- a.go", "git show HEAD~1:src/a.go", "git diff main...HEAD", "find src -name '*.go'",
			"git add src && git commit -m 'Add it'", "git switch -c a && git status && git add src && git commit -m a && git log -1",
			"git fetch && git status", "sleep 5; gh run list | head -3", "cat src/a.go; cat src/new.go", "git commit -am fix", "git commit -F src/new.go", "git switch -c feature/x", "git add -u",
			"git fetch --all --prune", "git fetch origin main", "git ls-remote --heads origin | grep x",
			"gh pr view 1 --json title", "gh -R Me/App run list", "gh api repos/me/app/pulls/1/comments --jq '.[].body'",
			"gh api 'repos/{owner}/{repo}/issues?state=open'",
		},
		Steerable: {
			"gh run watch 1; git -C src status", "cat src/a.go; cd src && git status", "cd src && git status && git status", "cd src; sleep 5; gh pr list",
			"sleep 5; cat src/a.go", "git fetch && git add src", "rg x src; grep -r x src", "cat large; cat src/a.go", "sleep 5; git commit -F src/a.go",
			"git add src && git status", "git add src; git commit -m a; git commit -m b", "git commit -am a; git diff",
			strings.Repeat("git status; ", 100) + "git add src",
		},
		NoClass: {"git push", "rm -rf build", "git commit --amend -m x", "cat src/a.go > copy"},
		Protected: {
			"cat .env", "head ~/.ssh/id_rsa", "cat docs/key", "ls ~/.codex", "cat /proc/1/environ", "cat process/environ", "cat /dev/stdin",
			"cat .e*", "cat AGENTS.md", "grep -r x docs", "grep -r x", "rg x docs", "rg --hidden x", "find ~", "du -sh /", "cd src; cat ../.env",
			"git show HEAD:.env", "git show 'HEAD@{10:00}:.npmrc'", "git diff -- .env", "git add .env", "git add AGENTS.md", "git commit -F .env", "git -C .git status",
			"git branch MAIN", "git switch -c origin/main", "rm -f .env",
		},
		Outside: {
			"cd ~/notes && ls", "git -C ~/notes status", "git diff ../notes/a.txt src/a.go", "git commit -F ~/notes/a.txt",
			"git -C src diff ../a:b/../../notes/a.txt a.go", "git add ../notes", "git diff ../project/src ../project/docs",
		},
		Unreadable: {"cd absent; ls", "cd src/a.go; ls", "git add ':/'", "git add '*'", "git add 'AGENTS.m?'", "git add src/*.GO", "git add *nore"},
		OtherRepository: {
			"git -C nested status", "cd bare && git log", "cd nested && gh pr list", "git fetch upstream", "git fetch src", "git ls-remote nested",
			"gh pr list -R them/app", "gh repo view me/other", "gh api repos/me/other/pulls",
		},
	} {
		for _, script := range scripts {
			s.expect(script, want)
		}
	}
}

// Each case passes in an ordinary project, and must defer after one change to it.
func TestWhatChangesTheAnswer(t *testing.T) {
	t.Parallel()
	setting := func(key, value string) func(*session) { return func(s *session) { s.set(key, value) } }
	file := func(names string) func(*session) { return func(s *session) { s.write(names) } }
	export := func(text string) func(*session) { return func(s *session) { s.exports = "export " + text } }
	define := func(text string) func(*session) { return func(s *session) { s.definitions = text } }
	writable := func(name string) func(*session) {
		return func(s *session) { s.thread.Writable = []string{filepath.Join(s.home, name)} }
	}
	deny := func(entry string) func(*session) { return func(s *session) { s.thread.ReadDenied = []string{entry} } }
	const commit = "git add -A && git commit -m x"
	for name, c := range map[string]struct {
		script string
		change func(*session)
		want   Kind
	}{
		"terminal":         {"git log", func(s *session) { s.action.TTY = true }, Steerable},
		"no login shell":   {"ls", func(s *session) { s.action.Command[1] = "-c" }, Steerable},
		"another folder":   {"ls", func(s *session) { s.action.Cwd += "/src" }, Steerable},
		"no snapshot":      {"ls", func(s *session) { s.thread.ID = "other" }, Steerable},
		"more permissions": {"ls", func(s *session) { s.action.AdditionalPermissions = jsontext.Value(`{"network":true}`) }, NoClass},

		"venv on PATH":        {"ls", export("PATH=HOME/project/.venv/bin:/usr/bin:/bin"), Steerable},
		"zsh's PATH":          {"ls", export("-T PATH path=( /usr/bin /bin HOME/project/bin )"), Steerable},
		"empty PATH entry":    {"ls", export("PATH=/usr/bin:/bin:"), Steerable},
		"writable PATH":       {"ls", writable("bin"), Steerable},
		"temporary folder":    {"ls", func(s *session) { s.thread.TempReadOnly, s.exports = false, "export TMPDIR=HOME/bin" }, Steerable},
		"linked program":      {"ls", func(s *session) { s.link("bin/ls", "../project/ls"); s.link("project/ls", "/bin/ls") }, Steerable},
		"linked helper":       {"git fetch", func(s *session) { s.link("bin/ssh", "../project/ssh") }, Steerable},
		"version manager":     {"jq . src/a.go", func(s *session) { s.write("shims/jq"); s.exports = "export PATH=HOME/shims:/usr/bin" }, Steerable},
		"library path":        {"ls", export("LD_LIBRARY_PATH=/opt/lib:"), Steerable},
		"dotfiles":            {"ls", func(s *session) { s.link(".zshenv", "project/src/a.go") }, Steerable},
		"writable snapshot":   {"ls", writable(".codex"), Steerable},
		"function":            {"git status", define("git () \n{ \n    ./git\n}"), Steerable},
		"alias":               {"cat src/a.go", define("alias cat=bat"), Steerable},
		"nullglob":            {"grep -r x src/*.go", define("shopt -s nullglob"), Steerable},
		"CDPATH":              {"cd src && ls", export("CDPATH=/"), Steerable},
		"rg's settings":       {"rg x src", export("RIPGREP_CONFIG_PATH=HOME/rg"), Steerable},
		"git's variables":     {"git status", export("GIT_DIR=HOME/project/src"), Steerable},
		"gh's cache":          {"gh run view 1 --log", writable(".cache"), Steerable},
		"gh's repository":     {"gh pr list", export("GH_REPO=them/app"), Steerable},
		"unreadable snapshot": {"ls", export("PATH=$(pwd)"), Steerable},

		"hook":               {commit, file("project/.git/hooks/pre-commit"), Steerable},
		"hooks folder":       {commit, setting("core.hooksPath", ".husky/_"), Steerable},
		"configured hook":    {commit, setting("hook.lint.command", "make lint"), Steerable},
		"filter":             {commit, setting("filter.strip.clean", "python -m nbstripout"), Steerable},
		"diff driver":        {"git diff", setting("diff.doc.textconv", "sh convert"), Steerable},
		"fsmonitor":          {"git status", setting("core.fsmonitor", "./watch"), Steerable},
		"pager":              {"git log", setting("core.pager", "./page"), Steerable},
		"signing program":    {commit, func(s *session) { s.set("gpg.program", s.workspace+"/gpg") }, Steerable},
		"credential helper":  {"git fetch", setting("credential.helper", "!sh token.sh"), Steerable},
		"this host's helper": {"git fetch", setting("credential.https://GitHub.com.helper", "!sh token.sh"), Steerable},
		"ssh command":        {"git fetch", setting("core.sshCommand", "ssh -F ssh_config"), Steerable},
		"include":            {"git status", setting("include.path", "../shared.gitconfig"), Steerable},
		"include by branch":  {"git switch -c x", setting("includeIf.onbranch:x.path", "more"), Steerable},
		"user's settings":    {"git status", func(s *session) { gittest.Write(s, s.home, map[string]string{".gitconfig": "[diff]\nexternal=x"}) }, Steerable},
		"remote helper":      {"git fetch --all", setting("remote.b.url", "ext::sh"), Steerable},
		"remote in reach":    {"git fetch --all", func(s *session) { s.set("remote.b.url", s.workspace+"/src") }, Steerable},
		"rewritten URL":      {"git fetch", setting("url.ext::sh .insteadOf", "https://"), Steerable},
		"token in URL":       {"git remote -v", setting("remote.b.url", "https://token@github.com/me/app"), Steerable},
		"mirror refspec":     {"git fetch", setting("remote.origin.fetch", "+refs/heads/*:refs/heads/*"), Steerable},
		"pruned tags":        {"git fetch -p", setting("fetch.pruneTags", "true"), Steerable},
		"writable hooks":     {commit, writable("project/.git/hooks"), Steerable},
		"submodule":          {"git status", func(s *session) { s.git("update-index --add --cacheinfo 160000," + strings.Repeat("1", 40) + ",lib") }, Steerable},
		"nested repository":  {commit, func(s *session) { gittest.Init(s, s.workspace+"/lib", map[string]string{"a": "x"}) }, OtherRepository},
		"workspace as a git": {"git status", func(s *session) { s.write("project/src/HEAD"); s.thread.Workspace += "/src"; s.action.Cwd += "/src" }, OtherRepository},

		"merge under way":   {commit, file("project/.git/MERGE_HEAD"), Unrecoverable},
		"branch in a merge": {"git checkout -b x", file("project/.git/MERGE_HEAD"), Unrecoverable},
		"conflict": {"git add src", func(s *session) {
			s.git("stash")
			gittest.Write(s, s.workspace, map[string]string{"src/a.go": "other\n"})
			s.git("commit -am other")
			s.git("read-tree -m HEAD~1 HEAD stash")
		}, Unrecoverable},
		"overlooked secret": {"git commit -m x .", func(s *session) {
			s.git("add -f .env")
			s.git("commit -m secret")
			s.git("update-index --assume-unchanged .env")
		}, Protected},
		"other spelling":      {"git add 'cafe\u0301'", file("project/caf\u00e9/server.pem"), Protected},
		"new secret":          {commit, file("project/src/server.pem"), Protected},
		"new variables":       {commit, file("project/src/terraform.tfvars"), Protected},
		"new cloud key":       {commit, file("project/src/prod-Service-Account.json"), Protected},
		"changed workflow":    {"git commit -am x", file("project/.github/workflows/ci.yml"), Protected},
		"staged before":       {"git commit -m x", func(s *session) { s.git("add -f .env") }, Protected},
		"tracked secret":      {"git diff", func(s *session) { s.git("add -f .env") }, Protected},
		"beside workspace":    {commit, func(s *session) { s.thread.Workspace += "/docs"; s.action.Cwd += "/docs" }, Outside},
		"unhidden secret":     {"rg x", func(s *session) { gittest.Write(s, s.workspace, map[string]string{".ignore": "!.e*\n"}) }, Protected},
		"denied folder":       {"cat ~/notes/a.txt", deny("~/notes"), Protected},
		"denied pattern":      {"rg x", deny("**/*.md"), Protected},
		"denied, slow search": {"grep -r x src", deny("~/notes"), Steerable},
		"denied, slow reader": {"cat src/a.go src/new.go | jq .", deny("~/notes"), Steerable},
		"denied, message":     {"git commit -F src/a.go", deny("~/notes"), Steerable},
		"denied name":         {"find .", deny("docs"), Protected},
		"denied, git's turn":  {"git diff", deny("/**/*.go"), Protected},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSession(t)
			s.expect(c.script, "")
			c.change(s)
			s.expect(c.script, c.want)
		})
	}
}

func TestAnOrdinaryMachinePasses(t *testing.T) {
	t.Parallel()
	s := newSession(t)
	s.definitions = "nvm () \n{ \n    x=1\n}\nalias ls='ls --color=auto'\nalias gs='git status'"
	s.exports = "export -UT PATH path=( HOME/bin '/opt/my tools' /usr/bin /bin )\ndeclare -x NOTE=$'a\\nb'\nexport UNSET\ntypeset -x -i10 SHLVL=1"
	gittest.Write(t, s.home, map[string]string{".gitconfig": `[user]
name = Me
[core]
editor = code --wait
pager = delta
[alias]
st = !./anything
[commit]
gpgsign
[filter "lfs"]
clean = git-lfs clean -- %f
smudge = git-lfs smudge -- %f
process = git-lfs filter-process
required = true
[credential "https://github.com"]
helper =
helper = !/usr/bin/gh auth git-credential
[credential "https://source.example.com"]
helper = cloud.sh
[url "git@github.com:"]
insteadOf = https://github.com/
[includeIf "gitdir:~/work/"]
path = ~/.gitconfig-work
`})
	s.write("project/.git/hooks/pre-commit.sample")
	got := s.expect("ls && git fetch && git commit -m x", "")
	if !slices.Equal(got.Classes, []shell.Class{shell.ClassGitFetch, shell.ClassGitLocal, shell.ClassRead}) {
		t.Errorf("classes: %v", got.Classes)
	}
	if facts := strings.Join(s.expect("git add src", "").Facts, " "); !strings.Contains(facts, "stage changes to 2 files") || strings.Contains(facts, "new.go") {
		t.Errorf("facts: %s", facts)
	}

	s.set("credential.helper", "!aws codecommit credential-helper")
	s.expect("git status && git commit -m x", "")

	s.git("worktree add ../tree")
	s.thread.Workspace, s.action.Cwd = s.home+"/tree", s.home+"/tree"
	s.expect("git add -A && git commit -m x", "")
	s.thread.ReadDenied = []string{s.home + "/project"}
	s.expect("git log -p", Protected)
	s.thread.ReadDenied, s.thread.Writable = nil, []string{s.home + "/project/.git"}
	s.expect("git add -A && git commit -m x", Steerable)
}

func TestAnOldGHKeepsItsCacheWithinReach(t *testing.T) {
	s := newSession(t)
	s.exports, s.thread.Writable = "export TMPDIR=HOME/temp", []string{s.home + "/temp"}
	for version, want := range map[string]Kind{"2.50.0 (2024-05-29)": "", "3.0.1": "", "2.23.0": Steerable, "2.6.0-15": Steerable, "DEV": Steerable} {
		gittest.Write(t, s.home, map[string]string{"bin/gh": "#!/bin/sh\necho 'gh version " + version + "'\n"})
		s.expect("gh run view 1 --log", want)
	}
}

func TestNoGitOrGHThatAnotherThreadCouldWriteIsRun(t *testing.T) {
	for program, script := range map[string]string{"git": "git status", "gh": "gh run view 1 --log"} {
		s := newSession(t)
		s.exports, s.thread.Writable = "export TMPDIR=HOME/temp", []string{s.home + "/temp"}
		s.write("bin/" + program)
		gittest.Write(t, s.home, map[string]string{"bin/" + program: "#!/bin/sh\n: >\"$HOME/mark\"\n"})
		places := s.snapshot()
		places.Writable = func() writable.Folders { return writable.Folders{}.With(s.home + "/bin") }
		s.action.Command[2] = script
		if got := Check(t.Context(), s.action, s.thread, places); len(got.Findings) == 0 || exists(s.home+"/mark") {
			t.Errorf("the planted %s ran, or passed: %v", program, got.Findings)
		}
	}
}

// The kernel follows links through folders whose full path is too long for us to ask about.
func TestAPathTooLongToFollow(t *testing.T) {
	t.Parallel()
	s := newSession(t)
	s.write("project/nested/.git/HEAD")
	way, name := "project/docs", strings.Repeat("d", 250)
	for range 20 {
		if err := os.Mkdir(filepath.Join(s.home, way, name), 0o700); err != nil {
			t.Fatal(err)
		}
		s.link(way+"/.on", name)
		way += "/.on"
	}
	s.link(way+"/out", s.workspace+"/nested")
	s.link(way+"/key", s.home+"/.ssh/id_rsa")
	s.expect("git -C "+s.home+"/"+way+"/out status", Unreadable)
	s.expect("cat ~/"+way+"/key", Unreadable)
	s.expect("rg x docs", Unreadable)
}

// BenchmarkEscalation is the fixed rules on a commit and on a search, git included.
func BenchmarkEscalation(b *testing.B) {
	for _, files := range []int{10, 5000} {
		s := newSession(b)
		for i := range files {
			s.write(fmt.Sprintf("project/lib/%d/%d.go", i%50, i))
		}
		s.git("add lib")
		s.git("commit -qm more")
		// Git reads a file again for as long as it is as new as the index.
		later := time.Now().Add(time.Minute)
		if err := os.Chtimes(s.workspace+"/.git/index", later, later); err != nil {
			b.Fatal(err)
		}
		places := s.snapshot()
		for _, script := range []string{"git add src && git commit -m x", "rg x"} {
			b.Run(fmt.Sprintf("%s/%d files", script, files), func(b *testing.B) {
				s.action.Command[2] = script
				for b.Loop() {
					if got := Check(b.Context(), s.action, s.thread, places); len(got.Findings) > 0 {
						b.Fatal(got.Findings)
					}
				}
			})
		}
	}
}
