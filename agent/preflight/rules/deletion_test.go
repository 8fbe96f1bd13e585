package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/util/git/gittest"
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
