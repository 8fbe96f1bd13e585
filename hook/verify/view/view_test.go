//go:build unix

package view

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"jevctl/agent/util/git/gittest"
)

func TestMain(m *testing.M) {
	if err := Enter(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAView(t *testing.T) {
	for _, kind := range []string{"copy", "overlay"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "overlay" && runtime.GOOS != "linux" {
				t.Skip("only Linux has overlays")
			}
			world, err := filepath.EvalSymlinks(t.TempDir())
			check(t, err)
			project := filepath.Join(world, "a, b:c")
			gittest.Write(t, world, map[string]string{"sibling/a": "beside", "earlier": "old", "safe/keep": "safe"})
			gittest.Init(t, project, map[string]string{"a": "1", "new": "2", "was-file/a": "3", "was-folder": "4", "deep/er/a": "5"})
			check(t, os.Symlink(filepath.Join(project, "a"), filepath.Join(project, "link")))
			check(t, syscall.Mkfifo(filepath.Join(project, "pipe"), 0o600))
			untouched := gittest.Fingerprint(t, world)

			cache := t.TempDir()
			v, err := Open(cache, project)
			check(t, err)
			defer v.Close()
			if kind == "overlay" {
				if v.Overlay(nil); !v.InPlace() {
					t.Fatal("this system allows no overlay in a user namespace")
				}
			}
			want := func(edits Edits, script, output string) {
				t.Helper()
				check(t, v.Reset(t.Context(), edits))
				cmd := exec.Command("sh", "-ec", `cd "$0"; `+script, v.Root)
				v.Wrap(cmd)
				if got, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != output {
					t.Errorf("%s: got %q (%v), want %q", script, got, err, output)
				}
			}
			want(nil, "printf 9 >link; cat a ../sibling/a; git status --short a; rm -r deep; ln -s "+world+"/safe deep; mkdir shut; touch shut/a; chmod 0 shut", "9beside M a")
			// What a check left, even a link out of the view, is neither kept nor followed.
			want(nil, "cat a deep/er/a; test ! -e shut", "15")
			earlier := filepath.Join(world, "earlier")
			want(Edits{"new": "", "was-file/a": "", "was-file": earlier, "was-folder": "", "was-folder/a": earlier, "deep/er/a": earlier},
				"test ! -e new; cat was-file was-folder/a deep/er/a", "oldoldold")
			if gittest.Fingerprint(t, world) != untouched {
				t.Error("the user's files changed")
			}
			gittest.Write(t, project, map[string]string{"a": "saved"})
			want(nil, "cat a new deep/er/a", "saved25")

			second, err := Open(cache, project)
			check(t, err)
			defer second.Close()
			if second.Dir == v.Dir {
				t.Error("two verifications share a view")
			}
		})
	}
}

func TestAViewNeedsNoPrivileges(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("TestAView has run without them")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "")
	check(t, err)
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	check(t, err)
	program, err := os.ReadFile(self)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "test"), program, 0o755))
	check(t, os.Chown(dir, nobody, nobody))
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.run=^TestAView$")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir, "HOME=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
