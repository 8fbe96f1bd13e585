package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/util/match"
)

func readText(text string) Script { return Read([]string{"/bin/zsh", "-lc", text}) }

func TestClasses(t *testing.T) {
	for want, scripts := range map[string][]string{
		"[read]": {
			"ls -la", "pwd", `rg -n 'a\.b' src -g '*.go' | head -50`, `grep -rn "a\|b" . --include='*.go' 2>/dev/null || true`,
			"sed -n '1,20p;40,$p' a b", "nl -ba a | tail -n +5", "find -L . -maxdepth 2 ! -name '*.o' -mtime -1 | sort | uniq -c",
			"test -d a && echo yes || echo ---", "jq -r .environment a.json", "cd src && git log -8 --oneline HEAD~2..HEAD -- a.go",
			"git --no-pager diff --stat", "git branch --list 'fix/*'", "git tag", "git log '--format=%h %gs'", "find . '(' -name a -o -name b ')'", `printf '%s\n' a`,
		},
		"[git-local]": {
			"git add -A", "set -euo pipefail\ncd src\ngit add -- a *.go\ngit commit -m 'One' -m '- two'", "git -C /work/app commit -am x",
			"git checkout -b fix/a", "git switch --create=a", "git branch a origin/main", "git commit -m 'über\n\nbody' a",
		},
		"[git-fetch]":      {"git fetch", "git fetch --all --prune", "git -C a fetch origin main --prune", "git ls-remote --heads origin"},
		"[git-fetch read]": {"git ls-remote origin | rg -n a"},
		"[gh-read]": {
			"gh -R a/b run watch 1 --exit-status", "sleep 30 && gh pr checks 1", "gh run list --repo=a/b --workflow 'Unit tests' --json a,b",
			"gh api -X GET repos/a/b/pulls/1/reviews --paginate --jq '.[] | .body'",
		},
		"[]": {
			// Syntax
			"", "# nothing", "ls $HOME", "ls `pwd`", "A=b ls", "ls > a", "ls >> a", "cat < a", "ls &", "(ls)", "ls a?", "ls {a,b}", `ls a\ b`, "ls \\\n a",
			`echo "a\"; rm b"`, `echo "\$(a)"`, "ls # \\\nrm a", "cat 'a''b'", "ls ~root", "ls a=~/b", "git show HEAD^", "./ls", "/usr/bin/cd a", "l* a",
			"true && cd a; ls", "ls || cd a", "cd a | ls", "cd", "cd -", "cd ..", "cd a b", "cd a*", "set", "set -x", "set -o", "set -- a", "env", "ps e",
			"printf -v PATH a", "printf %n PATH", "printf %d PATH=1", "test -v a", "echo *",
			// Reading
			"ls -lZ", "ls --al", "head a -n 5", "tail -f a", "cat -", "sed -i s/a/b/ c", "sed -n '1w b' a", "sed -n 1e a", "sed -n 1p a -i", "sed 1p a",
			"sort -o a b", "sort --compress-program=a b", "uniq a b", "uniq a*", "find . -delete", "find -- . -delete", "find . -exec rm {} +",
			"find . -fprint a", "find -L a ')'", "find -L a ,", "grep -C 2 a b", "find . -name *", "rg --pre a b", "rg -z a", "rg * a", "grep -f a b", "grep -e * a", "jq env", "jq '$ENV.A'",
			`jq 'include "a"; .'`, "jq -f a", "jq . --rawfile a b", "wc --files0-from=a",
			// Git
			"git", "git st", "git -c a=b status", "git --git-dir=a status", "git --exec-path=. status", "git -p log", "git diff --output=a",
			"git diff --no-index a b", "git diff --ext-diff", "git log --grep '--output=a b'", "git log -- -", "git show :a", "git log --show-signature",
			"git log --format=%GG", "git show '--pretty=% GS'", "git branch '--format=%(signature)'", "git tag -l --sort=signature",
			"git add -f a", "git add -p", "git add --al", "git commit", "git commit -a", "git commit --amend -m a", "git commit -nm a",
			"git commit -m a --no-verify", "git commit -m a -e", "git commit -F -", "git commit -F ':(optional)/a'", "git commit -m a --author=b",
			"git branch -D a", "git branch -f a", "git branch -m a", "git branch -v a", "git branch refs/heads/a", "git branch HEAD", "git tag a",
			"git checkout a", "git checkout -B a", "git checkout -b a main", "git checkout -b a -- b", "git switch a", "git switch -c a main",
			"git stash", "git remote add a b", "git pull", "git push", "git config a b", "git fetch origin a:b", "git fetch origin +a",
			"git fetch origin tag a", "git fetch https://example.com/a", "git fetch ../a", "git fetch --upload-pack=a", "git fetch -f",
			"git ls-remote git@example.com:a", "git ls-remote -u a origin",
			// gh
			"gh pr merge 1", "gh pr view --web", "gh pr view 1 -w", "gh pr view https://example.com/a/b/pull/1", "gh pr list -R example.com/a/b",
			"gh pr list --search repo:a/b", "gh pr view --json a --jq env.GH_TOKEN", `gh pr view -q '{"$\u0045NV"}'`, "gh auth token", "gh co 1",
			"gh api user", "gh api graphql -f query=a", "gh api repos/a/b", "gh api repos/a/b/hooks", "gh api repos/a/b/pulls/../../../c/d/pulls",
			"gh api repos/a/b/issues -f a=b", "gh api repos/a/b/issues -X POST", "gh api repos/a/b/issues --hostname a",
			"gh api repos/a/b/issues -H 'X-HTTP-Method-Override: DELETE'", "gh run download 1",
		},
	} {
		for _, script := range scripts {
			if got := readText(script); fmt.Sprint(got.Classes) != want || (got.Why == "") == (want == "[]") {
				t.Errorf("%q: got %v (%s), want %s", script, got.Classes, got.Why, want)
			}
		}
	}
	for _, argv := range [][]string{nil, {"pwsh", "-Command", "ls"}, {"cmd.exe", "/c", "dir"}, {"./bash", "-lc", "ls"}, {"bash", "-ic", "ls"}} {
		if got := Read(argv); got.Classes != nil {
			t.Errorf("%q: got %+v", argv, got)
		}
	}
}

func TestEachPathGetsItsRole(t *testing.T) {
	for script, want := range map[string]string{
		"grep a b":                "<file>b",
		"grep -e a b":             "<file>b",
		"grep b -e a":             "<file>b",
		"true | grep -r a":        "<search>.",
		"rg a":                    "<search-visible>.",
		"true | rg a":             "",
		"true | true && rg a":     "<search-visible>.",
		"true | rg --files":       "<tree>.",
		"rg -g b -- -a c":         "<search>c",
		"ls -R":                   "<tree>.",
		"find -name a":            "<tree>.",
		"git -C a diff b -- c -d": "<folder>a <pathspec>c <pathspec>-d",
	} {
		var got []string
		for _, call := range readText(script).Calls {
			for _, arg := range call.Args {
				if arg.Role.IsPath() {
					got = append(got, string(arg.Role)+arg.Text)
				}
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

func TestWhatRunsWorkspaceCode(t *testing.T) {
	for words, want := range map[string]bool{
		"": true, "make": true, "git commit": true, "git status": true, "rg": true, "find .": true, "gh": true, "gh pr checkout": true,
		"ls -l": false, "gh pr view": false,
	} {
		if PrefixRunsCode(strings.Fields(words)) != want {
			t.Errorf("prefix %q: want %v", words, want)
		}
	}
}

func TestTablesAreWellFormed(t *testing.T) {
	placeholder := regexp.MustCompile(`<[^>]*>`)
	for _, u := range append(classTable(), sandboxedTable()...) {
		for _, role := range placeholder.FindAllString(u.options+u.operands, -1) {
			if !Role(role).IsPath() && Role(role).form() == "" {
				t.Errorf("%s: %s is no role", u.command, role)
			}
			regexp.MustCompile(Role(role).form() + Role(role).exception())
		}
		for need := range strings.FieldsSeq(u.needs) {
			if !match.Listed(u.options, need) {
				t.Errorf("%s needs %s, which it does not take", u.command, need)
			}
		}
	}
	for _, class := range Classes() {
		if class.Holds() == "" || class.Risk() == "" {
			t.Errorf("%s is not described", class)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`cd src && rg -n 'a\.b' *.go ~/x 2>&1 | head -5`)
	f.Add("git -C a commit -m \"b\" -- c; gh -R a/b pr view --jq=.a")
	f.Fuzz(func(t *testing.T, script string) {
		got := readText(script)
		if (got.Classes == nil) == (got.Why == "") || !slices.IsSorted(got.Classes) {
			t.Errorf("%q: %+v", script, got)
		}
		if readText("rm a\n"+script).Classes != nil {
			t.Errorf("%q hid the command before it", script)
		}
		if got.Classes != nil && readText(script+"\nrm a").Classes != nil {
			t.Errorf("%q hid the command after it", script)
		}
	})
}
