package plan

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"jevctl/agent/store/home"
)

// machine is a user's folder and, apart from it, jevctl's home.
type machine struct {
	*testing.T
	dir  string
	home home.Home
}

func newMachine(t *testing.T) machine {
	m := machine{t, t.TempDir(), home.Home{Dir: t.TempDir()}}
	m.write("config", "theirs\n")
	m.write("obsolete", "old\n")
	m.write("linked", "a long line that the plan shortens\n")
	m.must(os.Link(m.path("linked"), m.path("other-name")))
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) write(name, text string) { m.must(os.WriteFile(m.path(name), []byte(text), 0o640)) }

func (m machine) tree() map[string]string {
	tree := map[string]string{}
	m.must(fs.WalkDir(os.DirFS(m.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(m.path(name))
		tree[name] = string(data)
		return err
	}))
	return tree
}

func (m machine) expect(want map[string]string) {
	m.Helper()
	if got := m.tree(); !maps.Equal(got, want) {
		m.Fatalf("files are\n%q\nwant\n%q", got, want)
	}
}

func (m machine) apply(steps ...func(*Plan)) (*Plan, error) {
	return Apply(m.Context(), m.home, func() (*Plan, error) {
		p := &Plan{}
		for _, add := range steps {
			add(p)
		}
		return p, nil
	})
}

func addLine(old []byte) ([]byte, error) {
	if bytes.Contains(old, []byte("ours\n")) {
		return old, nil
	}
	return append(bytes.Clone(old), "ours\n"...), nil
}

// change has one step of each kind that a file can take.
func (m machine) change(p *Plan) {
	p.Edit(m.path("config"), 0o600, addLine)
	p.Write(m.path("new/deep/file"), 0o600, []byte("new\n"))
	p.Remove(m.path("obsolete"))
	p.Write(m.path("linked"), 0o600, []byte("short\n"))
}

func changed() map[string]string {
	return map[string]string{
		".": "", "config": "theirs\nours\n", "new": "", "new/deep": "", "new/deep/file": "new\n",
		"linked": "short\n", "other-name": "short\n",
	}
}

func atCheckpoints(t *testing.T, f func(name string)) {
	checkpoint = f
	t.Cleanup(func() { checkpoint = func(string) {} })
}

var errKilled = errors.New("killed")

// killedAt runs f and abandons it at its nth checkpoint. Nothing but the lock is
// released on the way out, as when a process dies.
func killedAt(t *testing.T, n int, f func()) (killed bool) {
	atCheckpoints(t, func(string) {
		if n--; n == 0 {
			panic(errKilled)
		}
	})
	defer func() {
		checkpoint = func(string) {}
		if killed = n <= 0; killed {
			_ = recover()
		}
	}()
	f()
	return false
}

func TestAPlanIsShownThenAppliedWithBackups(t *testing.T) {
	m := newMachine(t)
	before, shown := m.tree(), &Plan{}
	m.change(shown)
	m.expect(before)
	for _, want := range []string{" theirs\n+ours\n", "--- /dev/null\n", "* remove " + m.path("obsolete")} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("the plan lacks %q:\n%s", want, shown)
		}
	}
	applied, err := m.apply(m.change)
	m.must(err)
	m.expect(changed())
	if applied.String() != shown.String() {
		t.Errorf("applied another plan:\n%s", applied)
	}
	if kept, _ := os.ReadFile(filepath.Join(applied.Backup, "0-config")); string(kept) != "theirs\n" {
		t.Errorf("the backup holds %q", kept)
	}
	if again, err := m.apply(m.change); err != nil || again.Len() != 0 || again.Backup != "" {
		t.Errorf("a second run: %v, %v", again, err)
	}
}

func TestLinksAndModesSurvive(t *testing.T) {
	m := newMachine(t)
	m.must(os.Chmod(m.path("config"), 0o664))
	m.must(os.Symlink("config", m.path("link")))
	m.must(os.Symlink("not-yet", m.path("dangling")))
	_, err := m.apply(func(p *Plan) {
		p.Edit(m.path("link"), 0o600, addLine)
		p.Edit(m.path("dangling"), 0o600, addLine)
	})
	m.must(err)
	if tree := m.tree(); tree["config"] != "theirs\nours\n" || tree["not-yet"] != "ours\n" {
		t.Errorf("the targets were not written: %q", tree)
	}
	if info, _ := os.Stat(m.path("config")); info.Mode().Perm() != 0o664 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestARefusalStopsThePlanUnlessItKeepsGoing(t *testing.T) {
	m := newMachine(t)
	m.must(os.Chmod(m.path("obsolete"), 0o444))
	before := m.tree()
	if _, err := m.apply(m.change); err == nil || !strings.Contains(err.Error(), "obsolete is read-only") {
		t.Fatalf("got %v", err)
	}
	m.expect(before)

	broken := errors.New("broken")
	_, err := m.apply(func(p *Plan) {
		p.KeepGoing = true
		p.Do(Action{Run: func(context.Context) error { return broken }})
	}, m.change)
	if !errors.Is(err, broken) || !strings.Contains(err.Error(), "read-only") {
		t.Fatalf("got %v", err)
	}
	want := changed()
	want["obsolete"] = "old\n"
	m.expect(want)
}

func TestAFailureOrInterruptUndoesEverything(t *testing.T) {
	for _, interrupt := range []bool{false, true} {
		m := newMachine(t)
		before, running := m.tree(), false
		var atLastUndo map[string]string
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Apply(ctx, m.home, func() (*Plan, error) {
			p := &Plan{}
			p.AfterUndo = func(context.Context) error { atLastUndo = m.tree(); return nil }
			m.change(p)
			p.Do(Action{
				Run:  func(context.Context) error { running = true; return nil },
				Undo: func(ctx context.Context) error { running = false; return ctx.Err() },
			})
			p.Write(m.path("config"), 0o600, []byte("a second change\n"))
			p.Do(Action{Run: func(context.Context) error {
				if cancel(); interrupt {
					return nil
				}
				return errors.New("unhealthy")
			}})
			p.Remove(m.path("config"))
			return p, nil
		})
		cancel()
		if err == nil || running {
			t.Fatalf("error %v, still running %v", err, running)
		}
		m.expect(before)
		m.expect(atLastUndo)
	}
}

func TestKilledAtEveryStepAndAgainWhileRecovering(t *testing.T) {
	kills := 0
	for n := 1; ; n++ {
		m := newMachine(t)
		before := m.tree()
		if !killedAt(t, n, func() { _, _ = m.apply(m.change) }) {
			break
		}
		kills++
		if config := m.tree()["config"]; config != "theirs\n" && config != "theirs\nours\n" {
			t.Fatalf("killed at %d, the file is %q", n, config)
		}
		for again := 1; killedAt(t, again, func() { _, _ = m.apply() }); {
			again++
		}
		m.expect(before)
		_, err := m.apply(m.change)
		m.must(err)
		m.expect(changed())
	}
	if kills < 16 {
		t.Errorf("only %d moments were tried", kills)
	}
}

func TestFoldersArePrunedWhileRecoveryIsStillPossible(t *testing.T) {
	m := newMachine(t)
	_, err := m.apply(m.change)
	m.must(err)
	atCheckpoints(t, func(name string) {
		if name == "closing" {
			panic(errKilled)
		}
	})
	func() {
		defer func() { _ = recover() }()
		_, _ = m.apply(func(p *Plan) {
			p.Remove(m.path("new/deep/file"))
			p.Prune(m.path("new/deep"), m.path("new"))
		})
	}()
	if _, left := m.tree()["new"]; left {
		t.Error("the emptied folders would outlive the journal")
	}
	atCheckpoints(t, func(string) {})
	_, err = m.apply()
	m.must(err)
	m.expect(changed())
}

func TestRecoveryKeepsWhatAnActionBuiltOn(t *testing.T) {
	m := newMachine(t)
	killedAt(t, 1<<30, func() {
		defer func() { _ = recover() }()
		_, _ = m.apply(m.change, func(p *Plan) {
			p.Do(Action{Run: func(context.Context) error {
				checkpoint = func(name string) {
					if name == "written" {
						panic(errKilled)
					}
				}
				return nil
			}})
			p.Write(m.path("after"), 0o600, []byte("x"))
		})
	})
	if m.tree()["after"] != "x" {
		t.Fatal("the last file was not reached")
	}
	_, err := m.apply()
	m.must(err)
	m.expect(changed())
}

func TestRecoveryNeverUndoesAnotherProgramsWrite(t *testing.T) {
	for n := 1; ; n++ {
		m := newMachine(t)
		if !killedAt(t, n, func() { _, _ = m.apply(m.change) }) {
			return
		}
		saved := m.tree()["config"] + "codex\n"
		m.write("config", saved)
		_, err := m.apply()
		m.must(err)
		if got := m.tree()["config"]; got != saved {
			t.Fatalf("killed at %d: %q became %q", n, saved, got)
		}
	}
}

func TestCodexWritesTheSameFileAtEveryStep(t *testing.T) {
	for at := 1; at <= 4; at++ {
		m, n := newMachine(t), 0
		atCheckpoints(t, func(string) {
			if n++; n == at {
				m.write("saving", m.tree()["config"]+"codex\n")
				m.must(os.Rename(m.path("saving"), m.path("config")))
			}
		})
		_, err := m.apply(m.change)
		m.must(err)
		if got := m.tree()["config"]; got != "theirs\ncodex\nours\n" && got != "theirs\nours\ncodex\n" {
			t.Errorf("at step %d the file became %q", at, got)
		}
	}
}

func TestAWriteLostToAStaleSaveIsReported(t *testing.T) {
	m := newMachine(t)
	atCheckpoints(t, func(name string) {
		if name == "written" {
			m.write("config", "theirs\ncodex\n")
		}
	})
	if _, err := m.apply(m.change); err == nil || !strings.Contains(err.Error(), "overwrote") {
		t.Errorf("got %v", err)
	}
	if got := m.tree()["config"]; got != "theirs\ncodex\n" {
		t.Errorf("the other program's save became %q", got)
	}
}

func TestConcurrentCommandsTakeTurns(t *testing.T) {
	m := newMachine(t)
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			_, err := m.apply(func(p *Plan) {
				p.Edit(m.path("count"), 0o600, func(old []byte) ([]byte, error) { return append(bytes.Clone(old), 'x'), nil })
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if got := m.tree()["count"]; got != "xxxxxx" {
		t.Errorf("got %q", got)
	}
}

func TestAKilledPlanKeepsNoCopyOfSecretsOrOfAProgram(t *testing.T) {
	m := newMachine(t)
	m.write(".env", "KEY=secret\n")
	m.write("program", "\x00")
	func() {
		defer func() { _ = recover() }()
		_, _ = m.apply(func(p *Plan) {
			p.Edit(m.path(".env"), 0o600, addLine)
			p.Edit(m.path("program"), 0o600, addLine)
			p.Do(Action{Run: func(context.Context) error { panic(errKilled) }})
		})
	}()
	_, err := m.apply()
	m.must(err)
	if kept, _ := filepath.Glob(filepath.Join(m.home.Backups(), "*", "*")); len(kept) > 0 || m.tree()[".env"] != "KEY=secret\nours\n" {
		t.Errorf("the backups hold %v, and the files are %q", kept, m.tree())
	}
}

func TestNoKillLeavesACopyOfSecrets(t *testing.T) {
	for n, killed := 1, true; killed; n++ {
		m := newMachine(t)
		m.write(".env", "KEY=secret\n")
		killed = killedAt(t, n, func() { _, _ = m.apply(func(p *Plan) { p.Edit(m.path(".env"), 0o600, addLine) }) })
		_, err := m.apply()
		m.must(err)
		backups, _ := filepath.Glob(filepath.Join(m.home.Backups(), "*", "*"))
		if drafts, _ := filepath.Glob(m.path("*.env?*")); len(backups)+len(drafts) > 0 {
			t.Fatalf("a kill at %d left %v and %v", n, backups, drafts)
		}
	}
}

// Windows lets a program that is running be moved, but neither replaced nor deleted.
func TestAWindowsProgramIsSetAside(t *testing.T) {
	m := newMachine(t)
	before, program, temp := m.tree(), m.path("jevctl.exe"), t.TempDir()
	t.Setenv("TMPDIR", temp)
	wantAside := func(n int) {
		t.Helper()
		if aside, _ := os.ReadDir(temp); len(aside) != n {
			t.Fatalf("want %d set aside, got %v", n, aside)
		}
	}
	m.write("jevctl.exe", "first")
	if rename(m.path("missing"), program) == nil || m.tree()["jevctl.exe"] != "first" {
		t.Fatalf("a failed replacement left %q", m.tree())
	}
	_, err := m.apply(func(p *Plan) { p.Write(program, 0o700, []byte("second")) })
	m.must(err)
	wantAside(1)
	_, err = m.apply(func(p *Plan) { p.Discard(program) })
	m.must(err)
	wantAside(2)

	removeSetAside(m.path("jevctl")) // as other systems name it
	wantAside(2)
	m.write("jevctl.exe.old", "left by the first release")
	removeSetAside(program)
	wantAside(0)
	m.expect(before)
}

func TestNoPlanShowsATokenOrALogin(t *testing.T) {
	for line, want := range map[string]string{
		`url = "http://127.0.0.1:1/jevctl-` + strings.Repeat("a2", 13) + `/v1"`: `url = "http://127.0.0.1:1/jevctl-********/v1"`,
		`url = 'https://me:pw@gateway/v1' # why`:                                `url = 'https://********@gateway/v1' # why`,
		`"HTTP_PROXY": "http://corp\\me:p\"w @d@proxy:8080",`:                   `"HTTP_PROXY": "http://********@proxy:8080",`,
		`"all_proxy": "me:pw@proxy:8080"`:                                       `"all_proxy": "********@proxy:8080"`,
		`url = 'https://gateway/v1' # ask me@example.com`:                       `url = 'https://gateway/v1' # ask me@example.com`,
		`url = "https://me:p'w@gateway/v1"`:                                     `url = "https://********@gateway/v1"`,
		`url = '''https://me:p'w@gateway/v1'''`:                                 `url = '''https://********@gateway/v1'''`,
		`url = "https://gateway/v1?api-version=1&api-key=k1"`:                   `url = "https://gateway/v1?api-version=1&api-key=********"`,
		`{"a": "https://example.com", "b": "jev@jevctl"}`:                       `{"a": "https://example.com", "b": "jev@jevctl"}`,
	} {
		p := &Plan{}
		if p.Write(filepath.Join(t.TempDir(), "file"), 0o600, []byte(line+"\n")); !strings.Contains(p.String(), "+"+want+"\n") {
			t.Errorf("want %s in\n%s", want, p)
		}
	}
}
