package home

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A full disk that copies on write can refuse even the blocks that a file has. A limit on file size does the same.
func TestAnOverwriteThatFailsHalfWayChangesNothing(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "config.toml"), strings.Repeat("old = 1\n", 1<<18)
	var limit syscall.Rlimit
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.WriteFile(path, []byte(old), 0o600))
	must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := Overwrite(path, []byte(old[3:]))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if got, _ := os.ReadFile(path); err == nil || string(got) != old {
		t.Errorf("the error is %v, and the file starts %.20q", err, got)
	}
}
