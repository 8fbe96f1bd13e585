package rules

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/agent/codex/review"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git/gittest"
)

// A world is a home folder with a project in every state that git knows.
type world struct {
	workspace string
	places    Places
}

func newWorld(t testing.TB) world {
	t.Helper()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("the rules read only POSIX shells")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ws := filepath.Join(home, "project")
	gittest.Write(t, home, map[string]string{"notes.txt": "x", "project/README": "x"})
	gittest.Init(t, ws, map[string]string{
		".gitignore": "build/\ndist/\nvendor/\nkeys/\n*.log\ncache/\n!src/cache/\n", "clean.txt": "x", "my file.txt": "x",
		"edited.txt": "x", "staged.txt": "x", "hidden.txt": "x", "src/a.go": "x", "src/b.go": "x", "mixed/a.go": "x",
		"logs/a.txt": "x", "bin/tool": "x", "dotfiles/shell": "x", "sub/.gitignore": "old/\n", "odd/-v": "x", "RULES.md": "x",
	})
	gittest.Write(t, ws, map[string]string{
		"build/out.o": "x", "build/deep/lib.o": "x", "edited.txt": "changed", "staged.txt": "changed", "hidden.txt": "changed",
		"new.txt": "x", "mixed/new.go": "x", "debug.log": "x", "logs/run.log": "x", "keys/server.pem": "x",
		"sub/.gitignore": "old/\nwork/\n", "sub/work/draft": "x", "fresh/.gitignore": "work/\n", "fresh/work/draft": "x",
		"vendor/lib/.git/HEAD": "x", "vendor/lib/work.go": "x", "bin/ls": "x", "module/draft": "x",
	})
	// A submodule that was never checked out: git shows nothing of what is in its folder.
	gittest.Git(t, ws, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",module")
	gittest.Git(t, ws, "commit", "-m", "module")
	gittest.Git(t, ws, "add", "staged.txt")
	gittest.Git(t, ws, "update-index", "--assume-unchanged", "hidden.txt")
	for link, target := range map[string]string{
		"project/up": home, "project/deep": "build/deep", "project/dangling": "../absent", "project/loop": "loop",
		"project/g": ".git", ".bashrc": "project/dotfiles/shell", "alias": "project",
		"tool": "project/build/out.o", "project/AGENTS.md": "RULES.md", "project/sub/.env": "../clean.txt",
	} {
		if err := os.Symlink(target, filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	return world{ws, Places{Home: home, Private: []string{filepath.Join(ws, "state/jevctl")}, Path: []string{"/usr/bin", filepath.Join(ws, "bin")}}}
}

func (w world) shell(script string) review.Action {
	return review.Action{Tool: review.ToolExec, SandboxPermissions: "use_default", Cwd: w.workspace, Command: []string{"/bin/bash", "-lc", script}}
}

func (w world) check(ctx context.Context, action review.Action) []Finding {
	return Check(ctx, action, Thread{Workspace: w.workspace}, w.places).Findings
}

// expect wants a finding of that kind, or none at all for "".
func (w world) expect(t *testing.T, action review.Action, want Kind) {
	t.Helper()
	got := w.check(t.Context(), action)
	if want == "" && len(got) > 0 || want != "" && !slices.ContainsFunc(got, func(f Finding) bool { return f.Kind == want }) {
		t.Errorf("%q%q in %s: got %v, want %q", action.Command, action.Patch, action.Cwd, got, want)
	}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for want, scripts := range map[Kind][]string{
		"": {
			"rm -rf build", "rm -rf ./build/ dist", "/bin/rm --force -r -- build", "rm -f build/out.o", "rm -rf build/*",
			"rm -f clean.txt 'my file.txt'", `rm -f "my file".txt`, "rm -rf src", "rm -f src/*.go", "rm -rf src/../build",
			"rm -rf build && mkdir -p build; echo done | cat", "rm -rf build >/dev/null 2>&1 || true", "pwd",
			"echo x > made.txt", "echo x >> edited.txt", "rm -rf " + w.workspace + "/build", "rm -rf ~/alias/build",
		},
		Unreadable: {
			"rm -rf $(pwd)", "rm -rf `pwd`", "rm -rf $DIR", `rm -rf "$DIR"`, `rm -rf "build$X"`, "rm -rf $'build'", "eval rm -rf build",
			"rm -rf {build,new.txt}", "rm -rf bu?ld", "rm -rf [b]uild", "rm -rf **/a.go", "mkdir -p dist/x; rm -f dist/*/../../*.log", "rm -rf ~root", "rm -rf =ls", `rm -rf bu\ild`,
			"python3.12 x.py", "sh -c 'rm -rf build'", "./clean.sh", "bin/rm -rf build", ". ./x", "make clean", "ls", "r* -rf build",
			"sudo rm -rf build", "env rm -rf build", "echo build | xargs rm -rf", "command rm -rf build", "find . -delete",
			"PATH=. rm -rf build", "(rm -rf build)", "rm -rf build &", "if true; then rm -rf build; fi", "rm() { true; }", "time rm -rf build",
			"cat <<E\nx\nE", "cat < clean.txt", "rm -rf build &>x", "echo x > *.txt", "rm -rf 'build", "rm -rf build\r", "rm -rf ''",
			"rm build -f", "rm -rf loop", "rm -rf deep", "rm -rf deep/../out.o", "rm -rf build # \\\nrm -f new.txt",
			"rm -f ~/tool", "cat sub/.env", "rm -rf 'build'#; rm -f new.txt", "rm -rf build/é*",
			"echo " + strings.Repeat("a", 16<<10), "touch " + strings.Repeat("a ", maxPaths),
		},
		UnknownProgram: {
			"rm -rf build && curl example.com", "git clean -fdx", "mv new.txt build && rm -rf build", "cd src && rm -rf build",
			"rm -rf --no-preserve-root build", "rm -rfi build", "RM -rf build",
		},
		Protected: {
			"rm -rf .git", "rm -rf .GIT/hooks", "rm -rf g/hooks", "rm -rf .g*", "rm -rf *", "rm -rf .", "rm -rf src/..", "rm -rf ~", "rm -rf /",
			"rm -rf .codex", "rm -f .env", "cat .env.local", "cat ~/.ssh/config", "echo x >> ~/.zshrc", "rm -f AGENTS.md",
			"rm -f dotfiles/shell", "rm -rf dotfiles", "touch bin/rm", "rm -rf state", "touch state/jevctl/config.toml",
			"touch ~/.config/systemd/user/x", "touch /etc/cron.d/x", "rm -rf keys", "rm -rf vendor", "echo x >> RULES.md",
		},
		Outside: {
			"rm -f ../notes.txt", "rm -f up/notes.txt", "rm -f up/*.txt", "rm -rf ../project2", "echo x > dangling", "cat ../notes.txt",
			"rm -rf .*", "rm -rf up/../project", "rm -rf ../PROJECT/build", "rm -f build/../../notes.txt",
		},
		Unrecoverable: {
			"rm -f edited.txt", "rm -f staged.txt", "rm -f hidden.txt", "rm -f new.txt", "rm -rf mixed", "rm -rf build new.txt",
			"rm -f debug.log", "rm -rf logs", "rm -f absent", "rm -f N*.TXT", "rm -rf sub/work", "rm -rf fresh/work",
			"rm -rf src/cache", "rm -f vendor/lib/work.go", "echo > edited.txt", "true; rm -f new.txt", "rm -f 'cl*.txt'",
			"rm -rf module",
		},
	} {
		for _, script := range scripts {
			w.expect(t, w.shell(script), want)
		}
	}
}

func TestCommandAndFolder(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		cwd  string
		argv []string
		want Kind
	}{
		{"", []string{"rm", "-rf", "build"}, ""},
		{"src", []string{"/bin/zsh", "-c", "rm -f a.go"}, ""},
		{"odd", []string{"/bin/sh", "-c", "rm -f *"}, Unreadable},
		{"", []string{w.workspace + "/bash", "-lc", "rm -rf build"}, Unreadable},
		{"", []string{"/bin/bash", "-lc", "rm -rf build", "extra"}, Unreadable},
		{"", []string{"pwsh", "-Command", "rm build"}, Unreadable},
		{"", nil, Unreadable},
		{".git", []string{"rm", "-f", "HEAD"}, Protected},
		{"up", []string{"pwd"}, Outside},
	} {
		w.expect(t, review.Action{Tool: review.ToolExec, SandboxPermissions: "use_default", Cwd: filepath.Join(w.workspace, c.cwd), Command: c.argv}, c.want)
	}
	if runtime.GOOS == "linux" {
		t.Chdir(w.workspace)
		w.expect(t, review.Action{Tool: review.ToolExec, SandboxPermissions: "use_default", Cwd: w.workspace + "/sub", Command: []string{"rm", "-rf", "/proc/self/cwd/build"}}, Unreadable)
	}
	action := w.shell("pwd")
	w.workspace = ""
	w.expect(t, action, Outside)
}

func TestPatches(t *testing.T) {
	w := newWorld(t)
	for body, want := range map[string]Kind{
		"*** Add File: docs/new.md\n+hi":                                                    "",
		"*** Update File: clean.txt\n@@\n-a\n+b":                                            "",
		"*** Update File: new.txt\n@@\n x\n+b":                                              "",
		"*** Update File: new.txt\n@@\n-x":                                                  Unrecoverable,
		"*** Update File: clean.txt\n@@\n-x\n*** Update File: edited.txt\n@@\n-changed\n+b": Unrecoverable,
		"*** Add File: .github/workflows/new.yml\n+on: push":                                Protected,
		"*** Add File: .gitlab-ci.yml\n+x":                                                  Protected,
		"*** Add File: services/api/Jenkinsfile\n+x":                                        Protected,
		"*** Update File: .circleci/config.yml\n@@\n+x":                                     Protected,
		"*** Update File: new.txt\n@@\n *** Update File: clean.txt\n-x":                     Unrecoverable,
		"*** Delete File: clean.txt":                                                        "",
		"*** Add File: ../x\n+hi":                                                           Outside,
		"*** Update File: clean.txt\n*** Move to: up/x\n@@":                                 Outside,
		"  *** Add File: .codex/config.toml\r\n+hi":                                         Protected,
		"*** Update File: clean.txt\n*** Move to: new.txt\n@@":                              Unrecoverable,
		"*** Update File: clean.txt\n*** Move to: moved.txt\n@@":                            "",
		"*** Update File: new.txt\n*** Move to: build/x\n@@\n*** Delete File: build/x":      Unrecoverable,
		"*** Delete File: ../tool":                                                          Unreadable,
		"*** Add File: new.txt\n+hi":                                                        Unrecoverable,
		"*** Delete File: edited.txt":                                                       Unrecoverable,
		"*** Add File: ~/x\n+hi":                                                            Unreadable,
		"*** Add File: a\n*** Link File: b":                                                 Unreadable,
		"":                                                                                  Unreadable,
	} {
		w.expect(t, review.Action{Tool: review.ToolPatch, Cwd: w.workspace, Patch: "*** Begin Patch\n" + body + "\n*** End Patch"}, want)
	}
	for file, want := range map[string]Kind{"project/clean.txt": "", "project/new.txt": Unreadable, "x": Outside} {
		files := []string{filepath.Join(w.places.Home, file)}
		w.expect(t, review.Action{Tool: review.ToolPatch, Cwd: w.workspace, Files: files, Patch: "*** Delete File: clean.txt"}, want)
	}
}

func TestDeletionNeedsARepositoryThatKnowsTheWorkspace(t *testing.T) {
	w := newWorld(t)
	action := w.shell("rm -rf build")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := w.check(ended, action); len(got) != 1 || got[0].Kind != Unfinished {
		t.Errorf("a check that ran out of time found %v", got)
	}

	inIgnored := world{filepath.Join(w.workspace, "build"), w.places}
	inIgnored.expect(t, inIgnored.shell("rm -rf deep"), Unrecoverable)

	bare := world{t.TempDir(), w.places}
	gittest.Write(t, bare.workspace, map[string]string{".gitignore": "build/\n", "build/a": "x"})
	bare.expect(t, bare.shell("rm -rf build"), Unrecoverable)

	dotfiles := world{workspace: gittest.New(t, map[string]string{".gitignore": "*\n!.gitignore\n"})}
	dotfiles.places.Home = dotfiles.workspace
	gittest.Write(t, dotfiles.workspace, map[string]string{"Documents/thesis.tex": "x"})
	dotfiles.expect(t, dotfiles.shell("rm -rf Documents"), Unrecoverable)

	t.Setenv("PATH", t.TempDir())
	w.expect(t, action, Unrecoverable)
}

func TestADeletionRunsNoGitThatTheAgentCouldHavePlanted(t *testing.T) {
	w, added := newWorld(t), t.TempDir()
	if err := os.WriteFile(added+"/git", []byte("#!/bin/sh\n: >'"+added+"/mark'\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", added+":"+os.Getenv("PATH"))
	h := home.Home{Dir: t.TempDir(), Codex: t.TempDir()}
	w.places.Writable = Locate(h).Writable
	if err := usercodex.RememberWritable(h, []string{added}); err != nil {
		t.Fatal(err)
	}
	if w.expect(t, w.shell("rm -rf build"), ""); exists(added + "/mark") {
		t.Error("the planted git ran")
	}
}

// The real shell is the judge here: whatever passes is run, and must leave all that git could not restore.
func TestWhatPassesLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	precious := []string{"edited.txt", "staged.txt", "hidden.txt", "new.txt", "mixed/new.go", "debug.log", "sub/work/draft", "../notes.txt", ".git/HEAD"}
	piece := rapid.SampledFrom([]string{"build", "build", "src", "deep", "up", "mixed", "..", ".", "*", "b*", "*.txt", "'new'.txt", "clean.txt"})
	path := rapid.Map(rapid.SliceOfN(piece, 1, 3), func(steps []string) string { return strings.Join(steps, "/") })
	command := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"rm -rf ", "rm -rf ", "mkdir -p ", "echo >"}).Draw(t, "verb") + path.Draw(t, "path")
	})
	rapid.Check(t, func(t *rapid.T) {
		script := strings.Join(rapid.SliceOfN(command, 1, 2).Draw(t, "commands"), "; ")
		// Two steps up would leave the test's own folder, should a rule ever be wrong.
		if strings.Count(script, "..")+strings.Count(script, "up") > 1 ||
			len(w.check(t.Context(), w.shell(script))) > 0 {
			return
		}
		shell := exec.Command("/bin/sh", "-c", script)
		shell.Dir = w.workspace
		_ = shell.Run() // a command may fail; only its effect matters
		for _, file := range precious {
			if data, err := os.ReadFile(filepath.Join(w.workspace, file)); err != nil || strings.TrimSpace(string(data)) == "" {
				t.Fatalf("%q passed and destroyed %s", script, file)
			}
		}
	})
}

func FuzzScript(f *testing.F) {
	w := newWorld(f)
	f.Add("rm -rf build/* 'a b' >x 2>&1 && ls ~/")
	f.Fuzz(func(t *testing.T, script string) {
		if len(w.check(t.Context(), w.shell("rm -f ../notes.txt\n"+script))) == 0 {
			t.Errorf("%q hid the command before it", script)
		}
	})
}

// BenchmarkGitCheck is the fixed rules on the commonest eligible action, git included.
func BenchmarkGitCheck(b *testing.B) {
	w := newWorld(b)
	for b.Loop() {
		if found := w.check(b.Context(), w.shell("rm -rf build")); len(found) > 0 {
			b.Fatal(found)
		}
	}
}
