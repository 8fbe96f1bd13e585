//go:build release

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// TestRelease cross-compiles the last commit six times, so it runs only when asked for:
//
//	scripts/test -tags release -run TestRelease ./cmd/jevctl
func TestRelease(t *testing.T) {
	agenttest.Need(t, "git", "dpkg", "tar", "sha256sum")
	dir := agenttest.ScratchDir(t)
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	build := exec.Command("sh", "-exc", `
		git clone -q "file://$1" checkout
		(cd checkout && GOBIN="$OLDPWD/source" go install ./cmd/jevctl && scripts/release 9.9.9)
		mv checkout/dist dist && rm -rf checkout
		(cd dist && sha256sum --check checksums.txt)
		mkdir archive && tar -xzf "dist/jevctl_9.9.9_linux_$2.tar.gz" -C archive
		mkdir deb && dpkg --root="$PWD/deb" --log=/dev/null --force-not-root --force-bad-path --install "dist/jevctl_9.9.9_linux_$2.deb"
	`, "sh", root, runtime.GOARCH)
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	checksums, _ := os.ReadFile(filepath.Join(dir, "dist", "checksums.txt"))
	for _, arch := range []string{"amd64", "arm64"} {
		for _, file := range []string{"linux_ARCH.tar.gz", "linux_ARCH.deb", "darwin_ARCH.tar.gz", "windows_ARCH.zip"} {
			if name := "jevctl_9.9.9_" + strings.Replace(file, "ARCH", arch, 1); !strings.Contains(string(checksums), name) {
				t.Errorf("the release lacks %s", name)
			}
		}
	}

	for _, folder := range []string{"archive", "deb/usr/share/doc/jevctl"} {
		for _, embedded := range []string{"bip39", "chartjs", "gitleaks"} {
			if _, err := os.Stat(filepath.Join(dir, folder, "licenses", embedded, "LICENSE")); err != nil {
				t.Errorf("the release lacks a licence: %v", err)
			}
		}
	}

	archive, source := filepath.Join(dir, "archive", "jevctl"), filepath.Join(dir, "source", "jevctl")
	t.Run("upgrade", func(t *testing.T) { testUpgrade(t, source, archive) })
	for name, binary := range map[string]string{"archive": archive, "source": source, "deb": filepath.Join(dir, "deb", "usr", "bin", "jevctl")} {
		t.Run(name, func(t *testing.T) {
			m := releaseMachine(t, binary)
			config := m.CodexFile("config.toml")
			original := m.ReadFile(config)
			m.Jevctl("install", "--apply")
			m.Exec("go")
			m.WaitRecords(record.KindCall, 1)
			m.Jevctl("rollback")
			if got := m.ReadFile(config); got != original {
				t.Errorf("Codex's config after rollback:\n%s", got)
			}
		})
	}
}

func releaseMachine(t *testing.T, binary string) *agenttest.Machine {
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex})
	m.OpenAI.Always(agenttest.Main, agenttest.Say("done"))
	putOnPath(m, binary)
	return m
}

func putOnPath(m *agenttest.Machine, binary string) {
	m.Start(m.Command("install", binary, filepath.Join(m.Dir, "bin", "jevctl"))).Succeed()
}

func testUpgrade(t *testing.T, older, newer string) {
	m := releaseMachine(t, older)
	m.Jevctl("install", "--apply")
	m.Set("router.min_probability=0.77")
	m.TrustHooks()
	m.Exec("go")
	first := m.WaitRecords(record.KindCall, 1)
	settings := m.ReadFile(m.Paths.Config())

	putOnPath(m, newer)
	m.Jevctl("install", "--apply")
	if status, err := m.Status(); status.Version != "9.9.9" {
		t.Errorf("the agent after the upgrade: %+v, %v", status, err)
	}
	if got := m.ReadFile(m.Paths.Config()); got != settings {
		t.Errorf("the settings after the upgrade:\n%s", got)
	}
	hooks, _, err := m.AppServer().Hooks(t.Context(), m.Project)
	if err != nil || len(hooks) == 0 {
		t.Fatalf("Codex lists %d hooks: %v", len(hooks), err)
	}
	for _, hook := range hooks {
		if !hook.Runs() {
			t.Errorf("%s is %s", hook.Key, hook.Trust)
		}
	}
	m.Exec("go")
	if all := m.WaitRecords(record.KindCall, len(first)+1); all[0].Raw != first[0].Raw {
		t.Errorf("the first record became %s", all[0].Raw)
	}
}
