package keystore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/util/hint"
)

func mustSet(t *testing.T, s Store, backend Backend, key string) {
	t.Helper()
	if err := s.Set(t.Context(), backend, key); err != nil {
		t.Fatal(err)
	}
}

func wantKey(t *testing.T, s Store, want string) {
	t.Helper()
	if key, err := s.Get(t.Context()); key != want || err != nil {
		t.Fatalf("Get = %q, %v; want %q", key, err, want)
	}
}

func awaitKey(t *testing.T, source *Source, want string, wantErr error) {
	t.Helper()
	agenttest.Eventually(t, "the source to follow the store", func() bool {
		key, err := source.Key()
		return key == want && errors.Is(err, wantErr)
	})
}

func roundTrip(t *testing.T, s Store, backend Backend) {
	t.Helper()
	for _, key := range []string{"made-up-first", "made-up-second"} {
		mustSet(t, s, backend, key)
		wantKey(t, s, key)
	}
	err := filepath.WalkDir(s.Dir, func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		info, _ := file.Info()
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), "made-up") || System != WinCred && info.Mode().Perm() != 0o600 {
			t.Errorf("%s shows the key or is not private: mode %s", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := s.call(t.Context(), backend, request{Op: opGet}); !errors.Is(err, ErrNoKey) {
		t.Errorf("the backend after Delete: %v", err)
	}
	if err := s.Delete(t.Context()); !errors.Is(err, ErrNoKey) {
		t.Errorf("a second Delete: %v", err)
	}
}

func TestFileRoundTrip(t *testing.T) { roundTrip(t, Store{Dir: t.TempDir()}, File) }

func TestDamagedFilesNameTheRepair(t *testing.T) {
	for _, name := range []string{"backend.json", "typesafe"} {
		for _, content := range []string{"", "not.a.key.at.all", `{"backend":"keyctl"}`} {
			s := Store{Dir: t.TempDir()}
			mustSet(t, s, File, "made-up")
			if err := os.WriteFile(filepath.Join(s.folder(), name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			if key, err := s.Get(t.Context()); key != "" || !strings.Contains(hint.Next(err), "jevctl key set") {
				t.Errorf("%s holding %q: Get = %q, %v", name, content, key, err)
			}
			mustSet(t, s, File, "made-up-again")
			wantKey(t, s, "made-up-again")
		}
	}
}

func TestSourceFollowsTheStore(t *testing.T) {
	t.Setenv(Variable, "")
	s := Store{Dir: t.TempDir()}
	mustSet(t, s, File, "made-up-first")
	source := Watch(t.Context(), s.Dir)
	if key, err := source.state.Load().key, source.state.Load().err; key != "made-up-first" {
		t.Fatalf("at start: %q, %v", key, err)
	}
	mustSet(t, s, File, "made-up-second")
	agenttest.Eventually(t, "the new key to be ready before it is asked for", func() bool {
		return source.state.Load().key == "made-up-second"
	})
	if err := s.Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	awaitKey(t, source, "", ErrNoKey)

	if err := os.RemoveAll(s.folder()); err != nil { // which ends the watch
		t.Fatal(err)
	}
	mustSet(t, s, File, "made-up-third")
	awaitKey(t, source, "made-up-third", nil)
}

func TestVariableOverridesTheStore(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	mustSet(t, s, File, "made-up-stored")
	for value, want := range map[string]string{"made-up-variable\n": "made-up-variable", " ": "made-up-stored", "two words": ""} {
		t.Setenv(Variable, value)
		offline, err := s.Lookup(t.Context())
		running, _ := Watch(t.Context(), s.Dir).Key()
		if offline != want || running != want || (err != nil) != (want == "") {
			t.Errorf("with %q: Lookup = %q, %v and Key = %q; want %q", value, offline, err, running, want)
		}
	}
}
