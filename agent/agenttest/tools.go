package agenttest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"
)

// The versions of Codex that jevctl is tested with. scripts/fetch-codex reads them here.
const (
	NewCodex = "0.177.4"
	OldCodex = "0.156.1"
)

// CodexPath returns the program of that version of Codex, or skips the test.
// JEVCTL_TEST_CODEX names the folder in which scripts/test has installed it.
func CodexPath(t TB, version string) string {
	t.Helper()
	dir := os.Getenv("JEVCTL_TEST_CODEX")
	path := filepath.Join(dir, "codex-"+version, "node_modules", ".bin", "codex")
	if _, err := os.Stat(path); dir == "" || err != nil {
		Missing(t, "the real Codex "+version+", which scripts/test fetches")
	}
	return path
}

// catalogues saves asking each version of Codex more than once.
var catalogues sync.Map

func (m *Machine) bundledCatalogue() []byte {
	m.t.Helper()
	ask, _ := catalogues.LoadOrStore(m.Codex, sync.OnceValues(func() ([]byte, error) {
		return m.CLI().Output(Context(m.t), "debug", "models", "--bundled")
	}))
	data, err := ask.(func() ([]byte, error))()
	check(m.t, err)
	return data
}

func cacheDir(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "jevctl-test", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// ScratchDir returns a new folder that is removed when the test ends. It is not
// in the system's temporary folder: Codex's sandbox may write there, and Codex
// refuses to put its helper programs there. Its short path leaves room for a socket's.
func ScratchDir(t TB) string {
	t.Helper()
	parent, err := cacheDir("run")
	check(t, err)
	dir, err := os.MkdirTemp(parent, "")
	check(t, err)
	t.Cleanup(func() {
		if err := robustio.RemoveAll(dir); err != nil {
			t.Errorf("%v", err)
		}
	})
	return dir
}

// Binary returns the path of jevctl, built from this checkout as for a release.
func Binary(t TB) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

// build keeps one binary for each checkout, so that go links it only after a change.
var build = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	dir, err := cacheDir(fmt.Sprintf("build/%.6x", sha256.Sum256([]byte(root))))
	if err != nil {
		return "", err
	}
	// The tests of several packages run at once.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "jevctl")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/jevctl")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build jevctl: %w\n%s", err, out)
	}
	return path, nil
})
