//go:build unix

package writable

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestWhatIsHeld(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	check(t, os.MkdirAll("disk/me", 0o700), os.Mkdir("homes", 0o700), os.Mkdir("Added", 0o700), os.Mkdir("bin", 0o700),
		os.Symlink("../disk/me", "homes/me"), os.Symlink("Added", "alias"),
		os.Symlink("/bin/sh", "Added/link"), os.Symlink("../Added/link", "bin/through"), os.Symlink("loop", "loop"))
	notes := Notes(dir + "/notes")
	check(t, notes.Add(dir+"/alias/", dir+"/homes", dir+"/HOMES/ME", dir+"/disk/me", dir+"/disk/me/project", "/", "relative"))
	w := New([]string{dir + "/listed", dir}, notes, dir+"/homes/me")
	for path, want := range map[string]bool{
		"listed/bin/git": true, "Added": true, "added/deep/git": true, "alias/git": true, "bin/through": true, "loop": true,
		"homes/me/project/.venv/bin/git": true,
		"Added-too/git":                  false, "bin/git": false, "homes/me/.nvm/codex": false, "disk/me/.nvm/codex": false,
	} {
		if w.Holds(dir+"/"+path) != want {
			t.Errorf("%s: held is not %t", path, want)
		}
	}
	if !w.Holds("bin/git") || !w.With(dir+"/homes/me").Holds(dir+"/disk/me/codex") || w.Holds(dir+"/disk/me/codex") {
		t.Error("a relative path, or the project of a thread that is started in the home, is misjudged")
	}
}

func TestAPlantedProgramIsNotRunEvenByAnother(t *testing.T) {
	planted, own := t.TempDir(), t.TempDir()
	for path, text := range map[string]string{
		planted + "/tool": "echo planted", planted + "/helper": "echo planted", planted + "/only": "",
		own + "/tool": "helper", own + "/helper": "echo own",
	} {
		check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o700))
	}
	t.Chdir(planted)
	t.Setenv("PATH", ":.:"+planted+":"+own)
	w := Folders{}.With(planted)
	if out, err := w.Command(t.Context(), "tool").Output(); string(out) != "own\n" {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := w.Command(t.Context(), "only").CombinedOutput(); !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), planted) {
		t.Errorf("with no other: %v", err)
	}
}

func TestNotesAreBoundedAndLoseNoFolderInUse(t *testing.T) {
	notes := Notes(t.TempDir())
	folder := func(kind string, i int) string { return fmt.Sprintf("/%s/%d", kind, i) }
	for i := range maxNotes {
		file := notes.file(folder("old", i))
		check(t, os.WriteFile(file, nil, 0o600), os.Chtimes(file, time.Time{}, time.Unix(int64(i), 0)))
	}
	check(t, notes.Add(folder("old", 0)))
	const hooks = 8
	var all sync.WaitGroup
	for i := range hooks {
		all.Go(func() { _ = notes.Add(folder("new", i), "/shared") }) // a failure shows below
	}
	all.Wait()
	for i := range hooks {
		if !notes.has(folder("new", i)) {
			t.Errorf("folder %d was lost", i)
		}
	}
	left, _ := filepath.Glob(string(notes) + "/*")
	if len(left) > maxNotes || !notes.has("/shared") || !notes.has(folder("old", 0)) || notes.has(folder("old", 1)) {
		t.Errorf("%d notes are left, or the wrong ones", len(left))
	}
}
