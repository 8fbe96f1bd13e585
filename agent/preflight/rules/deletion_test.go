package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
)

func TestBeingIgnoredIsNotEnough(t *testing.T) {
	t.Parallel()
	database := "SQLite format 3\x00" + strings.Repeat("\x00", 4096-16)
	cases := []struct {
		files, remove string
		want          Kind
	}{
		{"node_modules/a/index.js node_modules/a/data/table.csv node_modules/a/.github/workflows/ci.yml", "node_modules", ""},
		{"web/node_modules/a/index.js", "web/node_modules/a", ""},
		{"rust/Cargo.toml rust/target/debug/app", "rust/target", ""},
		{"src/__pycache__/a.pyc", "src/__pycache__", ""},
		{".venv/pyvenv.cfg .venv/lib/a.py", ".venv", ""},
		{"one/dist/app.tar.gz one/dist/jquery.data.js", "one/dist", ""},

		{"data/app.sqlite3", "data", Unrecoverable},
		{"uploads/contract.txt", "uploads/*", Unrecoverable},
		{"uploads/build/a.o", "uploads/build", Unrecoverable},
		{"backups/monday", "backups", Unrecoverable},
		{"pgdata/PG_VERSION", "pgdata", Unrecoverable},
		{"storage/ab/cd/abcd", "storage", Unrecoverable},
		{"other/target/list.txt", "other/target", Unrecoverable},
		{"notes/venv/ideas.txt", "notes/venv", Unrecoverable},
		{"a/build/dev.DB", "a/build", Unrecoverable},
		{"b/build/users.sql.gz", "b/build", Unrecoverable},
		{"c/build/uploads/photo.jpg", "c/build/uploads/photo.jpg", Unrecoverable},
		{"d/dist/results.csv", "d/dist", Unrecoverable},
		{"e/build/database", "e/build", Unrecoverable},
		{"f/node_modules/.cache/pg/PG_VERSION", "f/node_modules", Unrecoverable},
		{"i/build/dev.sqlite3-wal", "i/build/dev.sqlite3-wal", Unrecoverable},
		{"j/build/chain/000005.ldb", "j/build", Unrecoverable},
		{"k/build/mirror/HEAD k/build/mirror/objects/ab/cd", "k/build", Unrecoverable},
		{"g/build/.hg/store", "g/build", Unrecoverable},
		{"h/node_modules/a/.git/HEAD", "h/node_modules", Protected},
	}
	w := world{workspace: gittest.New(t, map[string]string{
		".gitignore": "node_modules/\ntarget/\n__pycache__/\n.venv/\nvenv/\ndist/\nbuild/\n/data/\n/uploads/\nbackups/\npgdata/\nstorage/\n",
	}), places: Places{Home: t.TempDir()}}
	for _, c := range cases {
		for name := range strings.FieldsSeq(c.files) {
			text := "x"
			if filepath.Base(name) == "database" {
				text = database
			}
			gittest.Write(t, w.workspace, map[string]string{name: text})
		}
		w.expect(t, w.shell("rm -rf "+c.remove), c.want)
	}
	w.expect(t, w.shell("echo > data/app.sqlite3"), Unrecoverable)
}

func TestOnlyTheSameBytesCountAsCommitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	gittest.Git(t, w.workspace, "config", "filter.strip.clean", "grep -v output")
	gittest.Write(t, w.workspace, map[string]string{
		".gitattributes": "*.ipynb filter=strip\n*.crlf text\n", "run.ipynb": "code\noutput\n", "bare.ipynb": "code\n",
		"a.crlf": "x\r\n", "dist/kept.js": "x",
	})
	if err := os.Symlink("a.go", filepath.Join(w.workspace, "src/link")); err != nil {
		t.Fatal(err)
	}
	gittest.Git(t, w.workspace, "add", "--force", ".gitattributes", "run.ipynb", "bare.ipynb", "a.crlf", "dist", "src")
	gittest.Git(t, w.workspace, "commit", "-m", "filtered")
	gittest.Write(t, w.workspace, map[string]string{"dist/kept.js": "edited by hand"})
	for script, want := range map[string]Kind{
		"rm -f bare.ipynb": "", "rm -rf src": "",
		"rm -f run.ipynb": Unrecoverable, "echo > run.ipynb": Unrecoverable, "rm -f a.crlf": Unrecoverable, "rm -rf dist": Unrecoverable,
	} {
		w.expect(t, w.shell(script), want)
	}
}

// In shadow, Guardian may let the action run while the rules are still looking.
func TestAnActionThatHasBegunIsNotJudgedByWhatItLeft(t *testing.T) {
	t.Parallel()
	for script, begin := range map[string]func(workspace string) error{
		"rm -rf build":     func(ws string) error { return os.RemoveAll(ws + "/build/deep") },
		"rm -f clean.txt":  func(ws string) error { return os.Remove(ws + "/clean.txt") },
		"echo > clean.txt": func(ws string) error { return errors.Join(os.Truncate(ws+"/clean.txt", 0), touchNow(ws+"/clean.txt")) },
	} {
		w := newWorld(t)
		w.places.Writable = whenGitIsNeeded(t, func() error { return begin(w.workspace) })
		w.expect(t, w.shell(script), Unfinished)
	}

	s := newSession(t)
	places := s.snapshot()
	places.Writable = whenGitIsNeeded(t, func() error {
		s.git("switch -c topic")
		return touchNow(s.workspace + "/.git/HEAD")
	})
	s.action.Command[2] = "git switch -c topic"
	if got := Check(t.Context(), s.action, s.thread, places).Findings; len(got) != 1 || got[0].Kind != Unfinished {
		t.Errorf("a branch that the action had just made: %v", got)
	}
}

func TestAFileFromTheFutureHasNotJustChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if err := os.Chtimes(w.workspace+"/build/out.o", time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	w.expect(t, w.shell("rm -rf build"), "")
}

// whenGitIsNeeded makes a change in the middle of a check.
func whenGitIsNeeded(t *testing.T, change func() error) func() writable.Folders {
	return func() writable.Folders {
		if err := change(); err != nil {
			t.Error(err)
		}
		return writable.Folders{}
	}
}

// touchNow gives a file the exact time. The kernel's own lags by some milliseconds.
func touchNow(file string) error { return os.Chtimes(file, time.Time{}, time.Now()) }

func BenchmarkDeletionOfManyFiles(b *testing.B) {
	w, files := newWorld(b), map[string]string{}
	for i := range 20_000 {
		files[fmt.Sprintf("dist/lib/p%d/file%d.js", i/20, i)] = "x"
	}
	gittest.Write(b, w.workspace, files)
	for b.Loop() {
		if got := w.check(b.Context(), w.shell("rm -rf dist")); len(got) > 0 {
			b.Fatal(got)
		}
	}
}
