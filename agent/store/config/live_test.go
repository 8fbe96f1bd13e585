//go:build unix

package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/config"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, path, text string) { must(t, os.WriteFile(path, []byte(text), 0o600)) }

func TestEveryWayOfSavingIsNoticed(t *testing.T) {
	const on, off = "enabled = true\n", "enabled = false\n"
	for name, c := range map[string]struct {
		change  func(t *testing.T, path string)
		problem bool
	}{
		"in place": {func(t *testing.T, path string) { save(t, path, off) }, false},
		"by rename": {func(t *testing.T, path string) {
			save(t, path+"~", off)
			must(t, os.Rename(path+"~", path))
		}, false},
		"half-written":       {func(t *testing.T, path string) { save(t, path, "enabled = tr") }, true},
		"emptied":            {func(t *testing.T, path string) { save(t, path, "") }, true},
		"deleted":            {func(t *testing.T, path string) { must(t, os.Remove(path)) }, true},
		"writable by others": {func(t *testing.T, path string) { must(t, os.Chmod(path, 0o666)) }, true},
	} {
		for _, linked := range []bool{false, true} {
			path := filepath.Join(t.TempDir(), "config.toml")
			file := path
			if linked {
				file = filepath.Join(t.TempDir(), "dotfile")
				must(t, os.Symlink(file, path))
			}
			save(t, file, on)
			changes := make(chan *config.Snapshot, 100)
			live := config.Watch(t.Context(), path, func(s *config.Snapshot) { changes <- s })
			first := <-changes

			c.change(t, file)
			agenttest.Await(t, name+" to end the decisions in flight", first.Valid.Done())
			next := agenttest.Await(t, "the new settings", changes)
			for (next.Problem != nil) != c.problem { // a starved writer can be caught between two steps
				next = agenttest.Await(t, "the settings after "+name, changes)
			}
			if !first.Enabled || next.Enabled {
				t.Errorf("%s, linked %v: enabled went from %v to %v", name, linked, first.Enabled, next.Enabled)
			}

			_ = os.Remove(file)
			save(t, file, on)
			agenttest.Eventually(t, "recovery after "+name, func() bool { return live.Current().Enabled })
		}
	}
}

func TestAnUnchangedFileKeepsItsSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	save(t, path, "enabled = true")
	live := config.Watch(t.Context(), path, func(*config.Snapshot) {})
	if first := live.Current(); live.Reread() != first || first.Valid.Err() != nil {
		t.Error("a reread ended decisions although nothing changed")
	}
}

func TestAnUnchangedMistakeKeepsItsSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	save(t, path, "[verify.projects]\n'~/a'.mode = 'x'\n'~/b'.mode = 'y'\n'~/c'.mode = 'z'")
	live := config.Watch(t.Context(), path, func(*config.Snapshot) {})
	first := live.Current()
	for range 20 {
		if live.Reread() != first || first.Problem == nil {
			t.Fatal("the same mistake was news again, or was none:", first.Problem)
		}
	}
}

func TestAChangeOfModeKeepsTheSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	save(t, path, "enabled = true")
	changes := make(chan *config.Snapshot, 100)
	config.Watch(t.Context(), path, func(s *config.Snapshot) { changes <- s })
	first := <-changes
	must(t, os.Chmod(path, 0o400))
	must(t, os.Chtimes(path, time.Now(), time.Now()))
	select {
	case <-first.Valid.Done():
		t.Error("the decisions in flight were cancelled")
	case <-time.After(200 * time.Millisecond): // nothing announces that an event was ignored
	}
}

func TestAMissingFileIsAProblemAtStart(t *testing.T) {
	live := config.Watch(t.Context(), filepath.Join(t.TempDir(), "gone", "config.toml"), func(*config.Snapshot) {})
	if s := live.Current(); s.Enabled || !errors.Is(s.Problem, os.ErrNotExist) {
		t.Errorf("got %+v", s)
	}
}

// BenchmarkKillSwitch is the time from a save to the end of the decisions in flight.
func BenchmarkKillSwitch(b *testing.B) {
	path := filepath.Join(b.TempDir(), "config.toml")
	save(b, path, "enabled = true")
	changes := make(chan *config.Snapshot, 1)
	config.Watch(b.Context(), path, func(s *config.Snapshot) { changes <- s })
	for b.Loop() {
		b.StopTimer()
		current := <-changes
		b.StartTimer()
		save(b, path, "enabled = false")
		<-current.Valid.Done()
	}
}
