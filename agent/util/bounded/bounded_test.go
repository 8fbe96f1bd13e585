package bounded

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestABufferKeepsBothEndsHoweverTheStreamIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := Buffer{Head: rapid.IntRange(0, 20).Draw(t, "head"), Tail: rapid.IntRange(0, 20).Draw(t, "tail")}
		writes := rapid.SliceOf(rapid.StringMatching(`[a-z]{0,30}`)).Draw(t, "writes")
		for _, text := range writes {
			if n, err := b.Write([]byte(text)); n != len(text) || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, len(text), err)
			}
		}
		want := strings.Join(writes, "")
		cut := len(want) > b.Head+b.Tail
		if cut {
			gap := ""
			if b.Head > 0 && b.Tail > 0 {
				gap = Gap
			}
			want = want[:b.Head] + gap + want[len(want)-b.Tail:]
		}
		if b.String() != want || b.Cut() != cut || len(b.tail) > 2*b.Tail {
			t.Fatalf("kept %q (cut: %v), want %q", b.String(), b.Cut(), want)
		}
	})
}

func TestAFullBufferCanStopTheWriter(t *testing.T) {
	b := Buffer{Head: 4, StopWhenFull: true}
	if _, err := b.Write([]byte("full")); err != nil || b.Cut() {
		t.Errorf("a write that just fits: %v, cut: %v", err, b.Cut())
	}
	if _, err := b.Write([]byte("!")); !errors.Is(err, ErrTooLarge) || !b.Cut() || b.String() != "full" {
		t.Errorf("one byte more: %v, kept %q", err, b.String())
	}
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a")
	if err := os.WriteFile(file, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(file, 5); string(data) != "12345" || err != nil {
		t.Errorf("a file that just fits: %q, %v", data, err)
	}
	if data, err := ReadFile(file, 4); string(data) != "1234" || !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte more: %q, %v", data, err)
	}
	if _, err := ReadFile(dir, 5); err == nil {
		t.Error("a folder was read")
	}
}

// Git replaces its index by renaming, perhaps while a snapshot copies it.
func TestAFileThatIsBeingReplacedIsReadWhole(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	path, versions := filepath.Join(t.TempDir(), "index"), []string{"short", "a longer version"}
	replace := func(i int) {
		if err := errors.Join(os.WriteFile(path+".lock", []byte(versions[i%2]), 0o600), os.Rename(path+".lock", path)); err != nil {
			t.Error(err)
		}
	}
	replace(0)
	replacing, done := context.WithCancel(context.Background())
	go func() {
		defer done()
		for i := range 300 {
			replace(i)
		}
	}()
	for replacing.Err() == nil && !t.Failed() {
		if data, err := ReadFile(path, 100); err != nil || !slices.Contains(versions, string(data)) {
			t.Errorf("read %q, %v", data, err)
		}
	}
	<-replacing.Done()
}
