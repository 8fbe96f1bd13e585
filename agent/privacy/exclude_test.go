package privacy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/util/git/gittest"
)

// newHome makes a home with these folders, and returns a function that gives a path in it.
func newHome(t *testing.T, folders ...string) (in func(path string) string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	in = func(path string) string { return filepath.Join(home, path) }
	for _, folder := range folders {
		if err := os.MkdirAll(in(folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return in
}

func TestExcluded(t *testing.T) {
	in := newHome(t, "client/app", "work/a/secret", "work/b/src", "work/*", "disk/c", "cafe\u0301/app", "site/[id]", "deep/x/y/vault", "other/node_modules/vault")
	for link, target := range map[string]string{"link": "client", "work/c": "disk/c"} {
		if err := os.Symlink(in(target), in(link)); err != nil {
			t.Skip("no symlinks here:", err)
		}
	}
	for _, c := range []struct {
		entry, folder string
		want          bool
	}{
		{in("client"), in("client"), true},
		{in("client") + "/", in("client/app"), true},
		{"~/client", in("client/app"), true},
		{"~/client ", in("client/app"), true},
		{"~/other/../client", in("client/app"), true},
		{"~", in("client"), true},
		{in("client"), in("link/app"), true},
		{in("link"), in("client/app"), true},
		{in("Client"), in("client/app"), true},
		{"~/LINK", in("client/app"), true},
		{"~/caf\u00e9", in("cafe\u0301/app"), true},
		{"~/CAF\u00c9/*", in("cafe\u0301/app"), true},
		{"~/site/[id]", in("site/[id]"), true},
		{in("client"), "", true},
		{"relative", in("other"), true},
		{in("client"), in("client2"), false},
		{in("client/app"), in("other"), false},

		{"~/client/app", in("client"), true},
		{"~/client/app", in(""), true},
		{"~/client/app", string(filepath.Separator), true},
		{"~/link/app", in("client"), true},
		{"~/client/deleted", in("client"), true},

		{"~/work/*", in("work/b/src"), true},
		{"~/work/*", in("work"), true},
		{"~/work/*", in("work/deleted/src"), true},
		{"~/work/*", in("disk/c"), true},
		{"~/work/a/**", in("work/a"), true},
		{"~/work/a/**/*", in("work/a/secret"), true},
		{"~/{client,work}", in("client/app"), true},
		{"~/cl?en[!x]", in("client/app"), true},
		{"~/work/*/secret", in("work/a"), true},
		{"~/work/*/secret", in("work/b"), false},
		{"~/**/vault", in("deep/x/y/vault/in"), true},
		{"~/**/vault", in("deep"), true},
		{"/**/vault", in("deep"), true},
		{"~/**/vault", in("other"), false},
		{"~/work/*", in("client"), false},
	} {
		if got := Excluded([]string{c.entry}, c.folder); got != c.want {
			t.Errorf("Excluded(%q, %q) = %v", c.entry, c.folder, got)
		}
	}
	exclude := []string{"~/client"}
	if Excluded(nil, "") || !Excluded(exclude) || !Excluded(exclude, in("other"), in("client")) {
		t.Error("wrong for no entries, for no folders, or for an added folder")
	}
}

func TestExcludedCoversEveryWorktree(t *testing.T) {
	in := newHome(t, "work/client", "own")
	gittest.Init(t, in("work/client"), map[string]string{"secret/a": "", "public/a": ""})
	gittest.Git(t, in("work/client"), "worktree", "add", "--detach", in("trees/fix"))
	gittest.Git(t, in("work/client"), "worktree", "add", "--detach", in("far/down/fix"))
	gittest.Git(t, in("work"), "clone", "--bare", "client", "bare.git")
	gittest.Git(t, in("work/bare.git"), "worktree", "add", "--detach", in("frombare"))
	gittest.Init(t, in("own"), map[string]string{"a": ""})
	gittest.Git(t, in("own"), "worktree", "add", "--detach", in("trees/own"))
	for _, c := range []struct {
		entry, folder string
		want          bool
	}{
		{"~/work/client", "trees/fix", true},
		{"~/work/client", "trees/fix/public", true},
		{"~/work/client", "far", true},
		{"~/work", "trees/fix", true},
		{"~/work", "trees", true},
		{"~/work/*", "frombare", true},
		{"~/work/**/secret", "trees/fix", true},
		{"~/trees/fix", "work/client", true},
		{"~/work/client/secret", "trees/fix/secret", true},
		{"~/work/client/secret", "trees/fix/public", false},
		{"~/work", "trees/own", false},
	} {
		if got := Excluded([]string{c.entry}, in(c.folder)); got != c.want {
			t.Errorf("Excluded(%q, %q) = %v", c.entry, c.folder, got)
		}
	}
}

func TestCheckExcludeNamesWhatMatchesNothing(t *testing.T) {
	newHome(t, "work/a/secret", "work/b", "cafe\u0301", "empty")
	good := []string{"~/work", "~/work/*", "~/work/a/**", "~/**/secret", "~/work/a ", "~/Caf\u00e9", "~/work/{a,z}"}
	if err := CheckExclude(good); err != nil {
		t.Error(err)
	}
	for _, entry := range []string{"~/wokr2", "~/work/a, ~/work/b", "~/work/a ~/work/b", "~/work/a:~/work/b", "~/empty/*", "~/**/vault", "~/work/[", "~/$USER"} {
		if err := CheckExclude(append(good, entry)); err == nil || !strings.HasSuffix(err.Error(), `matches "`+entry+`"`) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}
