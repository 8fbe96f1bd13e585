//go:build unix

package git_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"jevctl/agent/util/bounded"
	"jevctl/agent/util/git"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
)

var none writable.Folders

type files = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// diffOf returns what edit does to the work tree that holds dir.
func diffOf(t *testing.T, dir string, edit func()) diff {
	t.Helper()
	store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
	before := must(store.Snapshot(t.Context()))
	edit()
	after := must(store.Snapshot(t.Context()))
	patch, cut, err := store.Patch(t.Context(), before, after, 1<<20)
	check(t, err)
	return diff{must(store.Changes(t.Context(), before, after)), patch, cut}
}

type diff struct {
	Changes []git.Change
	Patch   string
	Cut     bool
}

func wantPaths(t *testing.T, diff diff, want string) {
	t.Helper()
	var paths []string
	for _, change := range diff.Changes {
		paths = append(paths, change.Path)
	}
	if got := strings.Join(paths, ","); got != want {
		t.Fatalf("changed %q, want %q", got, want)
	}
}

func TestDiffHoldsOnlyWhatHappenedBetweenSnapshots(t *testing.T) {
	dir := gittest.New(t, files{"a": "1\n", "b": "1\n", "gone": "x\n", "sub/c": "1\n", ".gitignore": "out\n"})
	gittest.Write(t, dir, files{"b": "staged\n"})
	gittest.Git(t, dir, "add", "b")
	gittest.Write(t, dir, files{"a": "1\nthe user's\n", "notes": "the user's\n"})

	diff := diffOf(t, filepath.Join(dir, "sub"), func() {
		gittest.Write(t, dir, files{"a": "1\nthe user's\nthe task's\n", "new é\t*": "new\n", "out": "ignored\n"})
		check(t, os.Remove(filepath.Join(dir, "gone")))
	})
	wantPaths(t, diff, "a,gone,new é\t*")
	if !strings.Contains(diff.Patch, "+the task's") || strings.Contains(diff.Patch, "+the user's") {
		t.Errorf("patch:\n%s", diff.Patch)
	}
}

func TestSnapshotsWorkInEveryKindOfWorkTree(t *testing.T) {
	start := files{"a": "1\n", "d/f": "1\n"}
	for name, prepare := range map[string]func(t *testing.T) string{
		"no commit": func(t *testing.T) string { return gittest.New(t, nil) },
		"linked work tree": func(t *testing.T) string {
			linked := filepath.Join(t.TempDir(), `odd: "name"`)
			gittest.Git(t, gittest.New(t, start), "worktree", "add", "--detach", linked)
			return linked
		},
		"odd path": func(t *testing.T) string {
			dir := filepath.Join(t.TempDir(), `odd: "name"`)
			gittest.Init(t, dir, start)
			return dir
		},
		"reached by a link": func(t *testing.T) string {
			link := filepath.Join(t.TempDir(), "link")
			check(t, os.Symlink(gittest.New(t, start), link))
			return link
		},
		"merge conflict": func(t *testing.T) string {
			dir := gittest.New(t, start)
			gittest.Write(t, dir, files{"a": "2\n"})
			gittest.Git(t, dir, "commit", "-am", "two")
			gittest.Git(t, dir, "checkout", "--quiet", "HEAD~")
			gittest.Write(t, dir, files{"a": "3\n"})
			gittest.Git(t, dir, "checkout", "--merge", "-")
			return dir
		},
		"assume unchanged": withGit(start, "update-index", "--assume-unchanged", "a"),
		"skip worktree":    withGit(start, "update-index", "--skip-worktree", "a"),
		"split index":      withGit(start, "update-index", "--split-index"),
		"sparse checkout":  withGit(start, "sparse-checkout", "set", "--sparse-index", "other"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := prepare(t)
			var untouched string
			diff := diffOf(t, dir, func() {
				gittest.Write(t, dir, files{"a": "changed\n"})
				untouched = gittest.Fingerprint(t, dir)
			})
			wantPaths(t, diff, "a")
			if got := gittest.Fingerprint(t, dir); got != untouched {
				t.Errorf("the repository changed:\n%s\nwas:\n%s", got, untouched)
			}
		})
	}
}

func withGit(start files, args ...string) func(*testing.T) string {
	return func(t *testing.T) string {
		dir := gittest.New(t, start)
		gittest.Git(t, dir, args...)
		return dir
	}
}

func TestPathsThatChangeTheirKind(t *testing.T) {
	dir := gittest.New(t, files{"file": "1\n", "folder/a": "1\n", "linked/a": "1\n"})
	outside := t.TempDir()
	gittest.Write(t, outside, files{"a": "private\n"})
	diff := diffOf(t, dir, func() {
		for _, name := range []string{"file", "folder", "linked"} {
			check(t, os.RemoveAll(filepath.Join(dir, name)))
		}
		gittest.Write(t, dir, files{"file/a": "2\n", "folder": "2\n"})
		check(t, os.Symlink(outside, filepath.Join(dir, "linked")))
	})
	wantPaths(t, diff, "file,file/a,folder,folder/a,linked,linked/a")
	if strings.Contains(diff.Patch, "private") {
		t.Errorf("a link was followed:\n%s", diff.Patch)
	}
}

func TestNothingFromTheRepositoryRuns(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "ran")
	hooks := t.TempDir()
	program := filepath.Join(hooks, "post-index-change")
	check(t, os.WriteFile(program, fmt.Appendf(nil, "#!/bin/sh\necho \"$0 $*\" >>%s\n", marker), 0o700))

	attributes := func(driver string) files {
		return files{"a": "1\n", ".gitattributes": "* filter=" + driver + " diff=" + driver + "\n"}
	}
	dir := gittest.New(t, attributes("outer.x"))
	gittest.Git(t, dir, "submodule", "add", gittest.New(t, attributes("inner")), "module")
	for root, driver := range map[string]string{dir: "outer.x", filepath.Join(dir, "module"): "inner"} {
		gittest.Git(t, root, "config", "core.hooksPath", hooks)
		for _, key := range []string{
			"core.fsmonitor", "core.pager", "diff.external", "diff.%.command", "diff.%.textconv",
			"filter.%.clean", "filter.%.smudge", "filter.%.process",
		} {
			gittest.Git(t, root, "config", strings.ReplaceAll(key, "%", driver), program+" "+key)
		}
	}

	diff := diffOf(t, dir, func() { gittest.Write(t, dir, files{"a": "2\n", "module/a": "2\n"}) })
	wantPaths(t, diff, "a,module/a")

	// A stale time tempts status to read the file through its filter and to rewrite the index.
	check(t, os.Chtimes(filepath.Join(dir, ".gitattributes"), time.Time{}, time.Now().Add(-time.Hour)))
	untouched := gittest.Fingerprint(t, dir)
	store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
	must(store.Repo.Output(t.Context(), "status", "--porcelain"))
	copied := t.TempDir()
	check(t, store.Export(t.Context(), must(store.Snapshot(t.Context())), copied))

	if ran, err := os.ReadFile(marker); err == nil {
		t.Errorf("git ran:\n%s", ran)
	}
	if gittest.Fingerprint(t, dir) != untouched {
		t.Error("the repository changed")
	}
	if got := string(must(os.ReadFile(filepath.Join(copied, "module/a")))); got != "2\n" {
		t.Errorf("exported %q", got)
	}
	if _, err := store.Repo.Output(t.Context(), "diff"); err == nil {
		t.Error("an unlisted command was run")
	}
}

func TestAMissingObjectIsNotFetched(t *testing.T) {
	origin := gittest.New(t, files{"a": "1\n"})
	gittest.Git(t, origin, "config", "uploadpack.allowFilter", "true")
	dir := t.TempDir()
	gittest.Git(t, dir, "clone", "--no-checkout", "--filter=blob:none", "file://"+origin, ".")
	if out, err := must(git.Open(t.Context(), dir, none)).Output(t.Context(), "cat-file", "-p", "HEAD:a"); err == nil {
		t.Errorf("fetched %q", out)
	}
}

func TestAttributesCannotHideAChange(t *testing.T) {
	dir := gittest.New(t, files{"a.go": "1\n", ".gitattributes": "*.go -diff\n"})
	diff := diffOf(t, dir, func() { gittest.Write(t, dir, files{"a.go": "2\n", "image": "\x00"}) })
	if !strings.Contains(diff.Patch, "+2") || !strings.Contains(diff.Patch, "Binary files") {
		t.Errorf("%+v", diff)
	}
}

func TestLimits(t *testing.T) {
	dir := gittest.New(t, nil)
	diff := diffOf(t, dir, func() { gittest.Write(t, dir, files{"a": strings.Repeat("line\n", 1<<20), "b": "1\n"}) })
	if wantPaths(t, diff, "a,b"); !diff.Cut || len(diff.Patch) != 1<<20 {
		t.Errorf("cut = %v with %d bytes", diff.Cut, len(diff.Patch))
	}
	check(t, os.Truncate(filepath.Join(dir, "a"), 1<<30))
	store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
	if _, err := store.Snapshot(t.Context()); !errors.Is(err, bounded.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAnIndexThatIsAPipeIsRefused(t *testing.T) {
	dir := gittest.New(t, nil)
	check(t, syscall.Mkfifo(filepath.Join(dir, ".git", "index"), 0o600))
	store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
	if _, err := store.Snapshot(t.Context()); err == nil {
		t.Error("no error")
	}
}

func TestOpenOutsideAWorkTree(t *testing.T) {
	plain := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(plain))
	redirected := gittest.New(t, nil)
	gittest.Git(t, redirected, "config", "core.worktree", plain)
	t.Setenv("GIT_DIR", filepath.Join(gittest.New(t, nil), ".git"))
	for _, dir := range []string{plain, redirected} {
		if _, err := git.Open(t.Context(), dir, none); !errors.Is(err, git.ErrNotRepository) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}

func TestAGitInsideTheProjectIsNotRun(t *testing.T) {
	dir := gittest.New(t, files{"bin/git": "#!/bin/sh\nexit 1\n", "sub/a": ""})
	check(t, os.Chmod(filepath.Join(dir, "bin/git"), 0o700))
	other := gittest.New(t, nil)
	t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	_, err := git.Open(t.Context(), filepath.Join(dir, "sub"), none)
	check(t, err)
	// Nor is one in another folder that the sandbox can write.
	_, err = git.Open(t.Context(), other, none.With(dir))
	check(t, err)
}

func TestTheOnlyGitMayLieInAHomeThatIsARepository(t *testing.T) {
	home := gittest.New(t, files{".local/bin/tool": "", "notes/a": ""})
	check(t, os.Symlink(must(exec.LookPath("git")), filepath.Join(home, ".local/bin/git")))
	t.Setenv("PATH", filepath.Join(home, ".local/bin"))
	_, err := git.Open(t.Context(), filepath.Join(home, "notes"), writable.New(nil, "", home))
	check(t, err)
	if _, err := git.Open(t.Context(), home, none); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("in any other repository: got %v", err)
	}
}

func TestCommittedEqualsACleanWorkTree(t *testing.T) {
	nested := gittest.New(t, files{"a": "1\n"})
	gittest.Git(t, nested, "submodule", "add", gittest.New(t, files{"b": "1\n"}), "module")
	gittest.Git(t, nested, "commit", "-m", "Add a module")
	for _, dir := range []string{nested, gittest.New(t, nil)} {
		store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
		if got, want := must(store.Committed(t.Context(), "HEAD")), must(store.Snapshot(t.Context())); got.Tree != want.Tree {
			t.Errorf("got %s, want %s", got.Tree, want.Tree)
		}
		if _, err := store.Committed(t.Context(), "--nothing"); err == nil {
			t.Error("an unknown revision was accepted")
		}
	}
}

func TestRewindKeepsWhatWasThereBeforeThePatches(t *testing.T) {
	dir := gittest.New(t, files{"é \"a\"": "1\n2\n", "misfit": "1\n", "other": "1\n", "part": "1\n", "part of mine": "1\n"})
	gittest.Write(t, dir, files{"part": "2\n", "part of mine": "2\nmine\n"})
	gittest.Write(t, dir, files{"é \"a\"": "mine\n1\n4", "untracked": "mine\n2\n", "misfit": "3\n", "other": "2\n"})
	patches := map[string][]string{
		"é \"a\"":      {"@@ -2,2 +2,2 @@\n 1\n-2\n+3\n", "@@ -2,2 +2,2 @@\n 1\n-3\n+4\n\\ No newline at end of file\n"},
		"untracked":    {"@@ -1 +1,2 @@\n mine\n+2\n"},
		"misfit":       {"@@ -1 +1 @@\n-0\n+2\n"},
		"part":         {"@@ -1 +1 @@\n-1\n+2\n"},
		"part of mine": {"@@ -1,2 +1,2 @@\n-1\n+2\n mine\n"},
	}
	store := git.Store{Repo: must(git.Open(t.Context(), dir, none)), Dir: t.TempDir()}
	got, guessed, err := store.Rewind(t.Context(), must(store.Snapshot(t.Context())), time.Now(), func(path string) ([]string, bool) {
		return patches[path], !strings.HasPrefix(path, "part")
	})
	if check(t, err); !slices.EqualFunc(guessed, []string{"misfit", "other", "part of mine"}, func(c git.Change, path string) bool { return c.Path == path }) {
		t.Errorf("guessed: %+v", guessed)
	}
	gittest.Write(t, dir, files{"part": "1\n", "part of mine": "1\n"})
	gittest.Write(t, dir, files{"é \"a\"": "mine\n1\n2\n", "untracked": "mine\n", "misfit": "1\n", "other": "1\n"})
	if wrong := must(store.Changes(t.Context(), got, must(store.Snapshot(t.Context())))); len(wrong) > 0 {
		t.Errorf("wrong: %+v", wrong)
	}
}

func TestApplesShimIsNotRun(t *testing.T) {
	dir, mac := gittest.New(t, files{"a": "1\n"}), t.TempDir()
	program := must(exec.LookPath("git"))
	gittest.Write(t, mac, files{"shims/git": "#!/bin/sh\nexit 1\n", "shims/xcode-select": "#!/bin/sh\necho " + mac + "/Xcode\n", "Xcode/usr/bin/make": ""})
	check(t, errors.Join(os.Chmod(mac+"/shims/git", 0o700), os.Chmod(mac+"/shims/xcode-select", 0o700)))
	t.Setenv("PATH", mac+"/shims")
	if _, err := git.Open(t.Context(), dir, none); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("with no developer tools: got %v", err)
	}
	check(t, os.Symlink(program, mac+"/Xcode/usr/bin/git"))
	_, err := git.Open(t.Context(), dir, none)
	check(t, err)
	check(t, git.InitScratch(t.Context(), t.TempDir(), none))
}
