package patch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/store/home"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/patches"
)

// A clone has made-up files where Codex has its own, and the shipped pin moved onto them.
type clone struct {
	*testing.T
	dir string
	pin patches.Pin
}

func newClone(t *testing.T, newline string) *clone {
	c := &clone{T: t, pin: patches.Pins()[0]}
	files := map[string]string{}
	for i, file := range c.pin.Files {
		text := strings.Repeat("// "+filepath.Base(file.Path)+"\n", 200)
		files[file.Path], c.pin.Files[i].Blob = strings.ReplaceAll(text, "\n", newline), patches.Blob([]byte(text))
	}
	c.dir = gittest.New(t, files)
	c.pin.Commit = strings.TrimSpace(c.git("rev-parse", "HEAD"))
	return c
}

func (c *clone) git(args ...string) string { return gittest.Git(c, c.dir, args...) }

func (c *clone) write(path, text string) { gittest.Write(c, c.dir, map[string]string{path: text}) }

// open starts from a subfolder, behind a pin for another commit.
func (c *clone) open() *Checkout {
	c.Helper()
	checkout, err := Open(c.Context(), home.Home{}, filepath.Join(c.dir, "codex-rs"), append(patches.Pins(), c.pin))
	if err != nil {
		c.Fatal(err)
	}
	return checkout
}

// With keepGoing, do goes on past a refusal as rollback does.
func (c *clone) do(change func(*Checkout, *plan.Plan), keepGoing bool) error {
	_, err := plan.Apply(c.Context(), home.Home{Dir: c.TempDir()}, func() (*plan.Plan, error) {
		p := &plan.Plan{KeepGoing: keepGoing}
		change(c.open(), p)
		return p, nil
	})
	return err
}

func (c *clone) reach(change func(*Checkout, *plan.Plan), want State) {
	c.Helper()
	if err := c.do(change, false); err != nil {
		c.Fatal(err)
	}
	c.expect(want)
}

func (c *clone) expect(want State) {
	c.Helper()
	if got := c.open(); got.State != want {
		c.Fatalf("the checkout is %q, want %q: %v", got.State, want, got.Files)
	}
}

func TestApplyRepeatsAndRevertsExactly(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		c := newClone(t, newline)
		before := gittest.Fingerprint(t, c.dir)
		c.expect(NotApplied)
		c.reach((*Checkout).Apply, Applied)
		again := &plan.Plan{}
		if c.open().Apply(again); again.Len() != 0 || again.Err() != nil {
			t.Errorf("a second apply plans %q, %v", again, again.Err())
		}
		c.reach((*Checkout).Revert, NotApplied)
		c.reach((*Checkout).Revert, NotApplied)
		if after := gittest.Fingerprint(t, c.dir); after != before {
			t.Errorf("reverting left\n%s\nwant\n%s", after, before)
		}
	}
}

func TestHalfAPatchIsFinishedOrReverted(t *testing.T) {
	c := newClone(t, "\n")
	c.reach((*Checkout).Apply, Applied)
	c.git("checkout", c.pin.Files[1].Path)
	c.expect(Partial)
	c.reach((*Checkout).Apply, Applied)
	if err := os.Remove(filepath.Join(c.dir, c.pin.ModulePath)); err != nil {
		t.Fatal(err)
	}
	c.expect(Partial)
	c.reach((*Checkout).Revert, NotApplied)
}

func TestAnotherReleasesModuleIsUpgraded(t *testing.T) {
	c := newClone(t, "\n")
	c.reach((*Checkout).Apply, Applied)
	c.write(c.pin.ModulePath, string(patches.Seal([]byte("// an earlier release\n"))))
	c.expect(Outdated)
	c.reach((*Checkout).Apply, Applied)
}

func TestACommittedPatchIsStillKnown(t *testing.T) {
	c := newClone(t, "\n")
	c.reach((*Checkout).Apply, Applied)
	c.git("add", ".")
	c.git("commit", "-m", "Add the preflight")
	c.reach((*Checkout).Apply, Applied)
	if err := c.do((*Checkout).Revert, false); err != nil {
		t.Fatal(err)
	}
	if diff := c.git("diff", c.pin.Commit); diff != "" {
		t.Errorf("reverting left %s", diff)
	}
}

func TestAnotherCommitIsRefused(t *testing.T) {
	c := newClone(t, "\n")
	c.write(c.pin.Files[0].Path, "// later work\n")
	c.git("commit", "-am", "Move on")
	before := gittest.Fingerprint(t, c.dir)
	err := c.do((*Checkout).Apply, false)
	if err == nil || !strings.Contains(err.Error(), "fits only openai/codex at") || !strings.Contains(hint.Next(err), "checkout") {
		t.Errorf("got %v", err)
	}
	if err := c.do((*Checkout).Revert, false); err != nil || gittest.Fingerprint(t, c.dir) != before {
		t.Errorf("with nothing of ours there, reverting gave %v or changed a file", err)
	}
}

func TestTheUsersWorkIsNeverOverwritten(t *testing.T) {
	for i := range 3 {
		for _, patched := range []bool{false, true} {
			c := newClone(t, "\n")
			change := (*Checkout).Apply
			if patched {
				c.reach(change, Applied)
				change = (*Checkout).Revert
			}
			path := c.open().Files[i].Path
			text, _ := os.ReadFile(filepath.Join(c.dir, path))
			c.write(path, string(text)+"// mine\n")
			before := gittest.Fingerprint(t, c.dir)
			c.expect(Changed)
			if err := c.do(change, patched); err == nil || !strings.Contains(err.Error(), filepath.Base(path)) || hint.Next(err) == "" {
				t.Errorf("a change to %s gave %v", path, err)
			}
			if gittest.Fingerprint(t, c.dir) != before {
				t.Errorf("a change to %s did not stop the other files' edits", path)
			}
		}
	}
}
