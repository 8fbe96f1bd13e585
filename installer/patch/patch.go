// Package patch puts the native module into a checkout of Codex, and takes it
// out again.
//
// It changes only files that are, byte for byte, the pinned ones or ours, so no
// work of the user's is ever overwritten. It needs no record of its own: the
// state is read from the files, and a patch left half done can be finished or
// reverted.
package patch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/patches"
)

const nameAClone = "name a git clone of openai/codex"

// A State is how a file, or the whole checkout, stands to the patch.
type State string

// The states.
const (
	NotApplied State = "not applied"
	Applied    State = "applied"
	// Outdated is the module of another release of jevctl.
	Outdated State = "outdated"
	// Partial is a checkout in which only some of the files are patched.
	Partial State = "partly applied"
	// Changed is content that is neither the pin's nor ours.
	Changed State = "changed"
)

// A Checkout is a clone of Codex as it stood when it was opened.
type Checkout struct {
	Root string `json:"root"`
	Head string `json:"head"`
	// Pin is the commit that the patch is for.
	Pin   string `json:"pin"`
	State State  `json:"state"`
	// Files starts with the module, so that the tree builds after each step of Apply.
	Files []File `json:"files"`
}

// A File is one of the files that the patch touches.
type File struct {
	Path  string `json:"path"`
	State State  `json:"state"`

	// Either the file is our module, or it is one of Codex's that we edit.
	module []byte
	edited patches.File
}

// Open reads the checkout that holds dir, and finds which of the pins it is for.
func Open(ctx context.Context, h home.Home, dir string, pins []patches.Pin) (*Checkout, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, hint.With(err, nameAClone)
	}
	repo, err := git.Open(ctx, dir, usercodex.Writable(h))
	if err != nil {
		return nil, hint.With(err, nameAClone)
	}
	head, err := repo.Output(ctx, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s has no commit checked out: %w", repo.Root, err), nameAClone)
	}
	// The patch may have been committed, so what the files hold counts for more than HEAD.
	var found *Checkout
	for _, pin := range pins {
		c := &Checkout{Root: repo.Root, Head: string(bytes.TrimSpace(head)), Pin: pin.Commit}
		if err := c.read(pin); err != nil {
			return nil, err
		}
		if c.State == Applied || c.State == Outdated {
			return c, nil
		}
		if found == nil || c.Head == c.Pin {
			found = c
		}
	}
	return found, nil
}

func (c *Checkout) read(pin patches.Pin) error {
	c.Files = []File{{Path: pin.ModulePath, module: pin.Source()}}
	for _, file := range pin.Files {
		c.Files = append(c.Files, File{Path: file.Path, edited: file})
	}
	for i := range c.Files {
		f := &c.Files[i]
		content, err := plan.Read(c.path(*f))
		if err != nil {
			return err
		}
		switch original, patched, err := f.forms(content); {
		case err != nil:
			f.State = Changed
		case bytes.Equal(content, original):
			f.State = NotApplied
		case bytes.Equal(content, patched):
			f.State = Applied
		default:
			f.State = Outdated
		}
	}
	switch {
	case c.has(Changed):
		c.State = Changed
	case !c.has(Applied) && !c.has(Outdated):
		c.State = NotApplied
	case c.has(NotApplied):
		c.State = Partial
	case c.has(Outdated):
		c.State = Outdated
	default:
		c.State = Applied
	}
	return nil
}

func (c *Checkout) has(state State) bool {
	return slices.ContainsFunc(c.Files, func(f File) bool { return f.State == state })
}

func (c *Checkout) path(f File) string { return filepath.Join(c.Root, filepath.FromSlash(f.Path)) }

// Apply adds to p what is missing of the patch, or refuses.
func (c *Checkout) Apply(p *plan.Plan) {
	top, _, _ := strings.Cut(c.Files[0].Path, "/")
	if _, err := os.Stat(filepath.Join(c.Root, top)); err != nil && c.Head != c.Pin {
		p.Refuse(hint.With(fmt.Errorf("%s is not Codex's source: it has no %s folder", c.Root, top), nameAClone))
		return
	}
	if c.Head != c.Pin && c.State != Applied && c.State != Outdated {
		p.Refuse(hint.With(fmt.Errorf("%s is at commit %.12s, and the patch fits only openai/codex at %.12s", c.Root, c.Head, c.Pin),
			"run `git -C %s checkout %s`, or keep stock Codex, which needs no patch", quote(c.Root), c.Pin))
		return
	}
	for _, f := range c.Files {
		p.Edit(c.path(f), 0o644, func(content []byte) ([]byte, error) {
			_, patched, err := f.forms(content)
			return patched, err
		})
	}
}

// Revert adds to p the removal of the patch. If any file has changed it refuses
// and adds nothing, because half a patch does not build.
func (c *Checkout) Revert(p *plan.Plan) {
	if c.Head != c.Pin && !c.has(Applied) && !c.has(Outdated) {
		return // The user has moved on to another commit, and nothing of ours is left.
	}
	for _, f := range slices.Backward(c.Files) {
		if c.State == Changed && f.State != Changed {
			continue
		}
		p.Edit(c.path(f), 0o644, func(content []byte) ([]byte, error) {
			original, _, err := f.forms(content)
			return original, err
		})
	}
}

// Launch says how to check, build and start the patched Codex.
func (c *Checkout) Launch(socket string) string {
	return fmt.Sprintf(`Check, build and start the patched Codex:
  cd %s
  cargo check -p codex-core --lib
  cargo build --release --bin codex
  CODEX_JEV_SOCKET=%s target/release/codex --approve-for-me`, quote(filepath.Join(c.Root, "codex-rs")), quote(socket))
}

func quote(path string) string {
	// Quoting for bash fails only on a NUL byte, which no path holds.
	quoted, _ := syntax.Quote(path, syntax.LangBash)
	return quoted
}

// forms returns the file without and with the patch, or says why content is neither.
func (f File) forms(content []byte) (original, patched []byte, err error) {
	text, restore := unixLines(content)
	if f.module != nil {
		if content != nil && !patches.Sealed(text) {
			return nil, nil, hint.With(errors.New("it has been edited, or is not jevctl's module"), "move it away, then run the command again")
		}
		return nil, restore(f.module), nil
	}
	if original, patched, ok := f.edited.Forms(text); ok {
		return restore(original), restore(patched), nil
	}
	err = fmt.Errorf("it has changes that are not jevctl's (its blob is %.12s, and the pinned one is %.12s)", patches.Blob(text), f.edited.Blob)
	if content == nil {
		err = errors.New("it is missing")
	}
	return nil, nil, hint.With(err, "save any work of yours in it, restore it with git, then run the command again")
}

// unixLines returns content as git stores it, and the way back, for a checkout made with core.autocrlf.
func unixLines(content []byte) (text []byte, restore func([]byte) []byte) {
	crlf, lf := []byte("\r\n"), []byte("\n")
	if n := bytes.Count(content, crlf); n == 0 || n != bytes.Count(content, lf) {
		return content, func(b []byte) []byte { return b }
	}
	return bytes.ReplaceAll(content, crlf, lf), func(b []byte) []byte { return bytes.ReplaceAll(b, lf, crlf) }
}
