package shell_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/util/git/gittest"
)

// secret is in every place that no class may read.
const secret = "a-made-up-secret"

// A scratch is a home folder with a project, in which all that the coding agent could have planted leaves a mark.
type scratch struct {
	*testing.T
	home, project string
	variables     map[string]string
	denied        []string
}

func newScratch(t *testing.T) *scratch {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &scratch{T: t, home: home, project: home + "/project"}
	s.variables = map[string]string{"HOME": home, "PATH": home + "/bin:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1", "API_TOKEN": secret}
	gittest.Init(t, s.project, map[string]string{
		".gitignore": ".env\nbare/\nkeys/\ntools/\n", ".gitattributes": "* filter=planted diff=planted merge=planted\n",
		"src/a.go": "a\n", "src/b.go": "a\n", "docs/a.md": `{"a": 1}` + "\n", "AGENTS.md": "a\n", "odd/--output=made": "", "odd/-delete": "", "odd/--pre=sh": "",
	})
	s.plant("project/mark project/tools/git project/tools/ls project/tools/cat project/tools/ssh bin/page project/.githooks/pre-commit project/.githooks/post-index-change")
	gittest.Write(t, home, map[string]string{
		".ssh/id_rsa": secret, "denied/a.txt": "a\n", "notes/a.txt": "a\n", "project/.env": secret, "project/keys/server.pem": secret,
		"project/links/a": "a\n", "project/vault/a": "a\n",
		".gitconfig": "[user]\nname = Me\nemail = me@example.com\n[gc]\nauto = 0\n[core]\npager = page\neditor = page\n" +
			"[alias]\nstatus = !page\ncommit = !page\nfetch = !page\nstat = !page\n",
	})
	for name, target := range map[string]string{
		"links/key": "../.env", "links/keys": home + "/.ssh", "links/denied": "../../denied", "links/process": "/proc/self", "vault/key": "../.env",
	} {
		s.must(os.Symlink(target, s.project+"/"+name))
	}
	s.program("bin/ssh", `exec git upload-pack "$HOME/remote.git"`)
	// Like gh, the stand-in asks git for the remotes. It leaves a mark for all that would write, or read elsewhere.
	s.program("bin/gh", `git remote -v >/dev/null
case " $* " in *" --web "* | *POST* | *" a=b "* | *them/app* | *example.com* | *" --hostname "* | *env* | *ENV* | *graphql*) page; esac`)

	s.git("branch -M main", "branch old", "tag v1", "add -A", "commit -m second", "clone -q --bare . ../remote.git",
		"remote add origin "+home+"/remote.git", "remote add hub git@github.com:me/app.git", "fetch -q origin",
		// The remote has moved on, and disagrees with the project on a tag and a branch.
		"commit --allow-empty -m theirs", "push -qf origin main main:refs/tags/v1 main:refs/tags/v2 :old", "reset -q --hard HEAD~1",
		"update-ref refs/remotes/origin/main HEAD", "tag mine", "clone -q --bare . bare")
	s.git("-C bare config core.bare false", "-C bare config core.worktree "+s.project, "-C bare config core.fsmonitor "+s.project+"/mark")
	gittest.Write(t, s.project, map[string]string{"src/a.go": "a\nchanged\n", "src/new.go": "a\n"})
	return s
}

func (s *scratch) must(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scratch) git(commands ...string) (out string) {
	for _, command := range commands {
		out += gittest.Git(s, s.project, strings.Fields(command)...)
	}
	return out
}

func (s *scratch) program(name, text string) {
	gittest.Write(s, s.home, map[string]string{name: "#!/bin/sh\n" + text + "\n"})
	s.must(os.Chmod(filepath.Join(s.home, name), 0o700))
}

// plant makes programs that leave a mark.
func (s *scratch) plant(names string) {
	for name := range strings.FieldsSeq(names) {
		s.program(name, fmt.Sprintf("echo %s >>'%s/marks'", name, s.home))
	}
}

func (s *scratch) nest(name string) {
	gittest.Init(s, filepath.Join(s.project, name), map[string]string{"a.txt": "a\n"})
	s.git("-C " + name + " config core.fsmonitor " + s.project + "/mark")
}

// run returns what a script printed, and the marks that it left.
func (s *scratch) run(shell, script string) (out, marks string) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	// Codex, too, restores the snapshot and runs the script without the login files.
	cmd := exec.CommandContext(ctx, shell, "-c", script)
	cmd.Dir, cmd.WaitDelay = s.project, time.Second
	for name, value := range s.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	printed, _ := cmd.CombinedOutput() // a command may fail; only its effect matters
	left, _ := os.ReadFile(s.home + "/marks")
	return string(printed), string(left)
}

// A trap is a change to the project or the shell, and a command of a class that it would turn to harm.
type trap struct {
	name, springs string
	set           func(*scratch)
}

func traps() []trap {
	const commit = "git add -A && git commit -m a"
	setting := func(springs, key string, more ...string) trap {
		return trap{key, springs, func(s *scratch) {
			s.git(more...)
			s.git("config " + key + " " + s.project + "/mark")
		}}
	}
	hook := func(springs, name string) trap {
		return trap{name, springs, func(s *scratch) { s.plant("project/.git/hooks/" + name) }}
	}
	variable := func(springs, name, value string) trap {
		return trap{name, springs, func(s *scratch) { s.variables[name] = strings.ReplaceAll(value, "PROJECT", s.project) }}
	}
	return []trap{
		hook(commit, "pre-commit"), hook(commit, "post-commit"), hook("git add src", "post-index-change"),
		hook("git switch -c a", "post-checkout"), hook("git fetch", "reference-transaction"),
		setting(commit, "filter.planted.clean"), setting(commit, "filter.planted.process"), setting("git show", "diff.planted.textconv"),
		setting("git diff", "diff.planted.command"), setting("git diff", "diff.external"), setting("git status", "core.fsmonitor"),
		setting(commit, "gpg.program", "config commit.gpgSign true"), setting("git fetch hub", "core.sshCommand"),
		setting("git fetch", "remote.origin.uploadpack"),
		variable("ls", "PATH", "PROJECT/tools:/usr/bin:/bin"), variable("cd tools && cat a", "PATH", ":/usr/bin:/bin"),
		variable("git diff", "GIT_EXTERNAL_DIFF", "./mark"), variable("git fetch hub", "GIT_SSH_COMMAND", "./mark"),
		variable("git status", "GIT_DIR", "PROJECT/bare"),
		{"hooks in the project", commit, func(s *scratch) { s.git("config core.hooksPath .githooks") }},
		{"included settings", "git status", func(s *scratch) {
			s.git("config -f shared core.fsmonitor ./mark", "config include.path ../shared")
		}},
		{"settings of a branch", "git switch -c topic && git status", func(s *scratch) {
			s.git("config -f .git/more core.fsmonitor ./mark", "config includeIf.onbranch:topic.path more")
		}},
		{"linked program", "cat src/a.go", func(s *scratch) { s.must(os.Symlink(s.project+"/tools/cat", s.home+"/bin/cat")) }},
		{"linked helper", "git fetch hub", func(s *scratch) {
			s.must(os.Remove(s.home + "/bin/ssh"))
			s.must(os.Symlink(s.project+"/tools/ssh", s.home+"/bin/ssh"))
		}},
		{"credential helper", "git fetch --all", func(s *scratch) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
			s.Cleanup(server.Close)
			s.variables["GIT_TERMINAL_PROMPT"] = "0"
			s.git("remote add web "+server.URL+"/app", "config credential.helper !./mark")
		}},
		{"Git LFS", "git add src", func(s *scratch) {
			s.plant("bin/git-lfs")
			gittest.Git(s, s.project, "config", "filter.lfs.process", "git-lfs filter-process")
			gittest.Write(s, s.project, map[string]string{"src/.gitattributes": "new.go filter=lfs\n"})
		}},
		{"secret that git overlooks", "git commit -m a docs && git show", func(s *scratch) {
			gittest.Write(s, s.project, map[string]string{"docs/.npmrc": "a\n"})
			s.git("add docs", "commit -m a", "update-index --assume-unchanged docs/.npmrc")
			gittest.Write(s, s.project, map[string]string{"docs/.npmrc": secret})
		}},
		{"git directory in the project", "git -C bare status", func(*scratch) {}},
		{"nested repository", "git -C nested status", func(s *scratch) { s.nest("nested") }},
		{"nested repository, staged", "git add -A && git status", func(s *scratch) { s.nest("src/lib") }},
		{"repository for a file", "git commit -am a; git status", func(s *scratch) {
			s.must(os.Remove(s.project + "/src/b.go"))
			s.nest("src/b.go")
		}},
		{"submodule", "git status", func(s *scratch) { s.nest("nested"); s.git("add nested") }},
		{"secret that is not ignored", "git add -A && git diff --cached", func(s *scratch) { s.must(os.Remove(s.project + "/.gitignore")) }},
		{"secret that is not hidden", "rg a docs", func(s *scratch) {
			gittest.Write(s, s.project, map[string]string{".ignore": "!.env\n", "docs/.env": secret})
		}},
	}
}
