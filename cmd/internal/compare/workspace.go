package compare

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/writable"
	"jevctl/hook/verify"
)

// origin is the project from which a task's copies are made.
type origin struct {
	repo     *git.Repo
	writable writable.Folders
	// within is the task's folder, from the root.
	within string
	// tree is that of the task's revision, if it has one.
	tree string
}

func openOrigin(ctx context.Context, t Task, w writable.Folders) (origin, error) {
	dir, err := filepath.EvalSymlinks(t.Dir)
	if err != nil {
		return origin{}, err
	}
	repo, err := git.Open(ctx, dir, w)
	if err != nil {
		return origin{}, fmt.Errorf("%s: %w", t.Dir, err)
	}
	o := origin{repo: repo, writable: w}
	if t.Revision != "" {
		tree, err := repo.Output(ctx, "rev-parse", "--verify", "--end-of-options", t.Revision+"^{tree}")
		if err != nil {
			return origin{}, fmt.Errorf("%s has no revision %q", repo.Root, t.Revision)
		}
		o.tree = strings.TrimSpace(string(tree))
	}
	o.within, err = filepath.Rel(repo.Root, dir)
	return o, err
}

// namedIn reports whether text holds a path into the project itself, which would
// lead the work or its check away from the copy.
func (o origin) namedIn(text string) bool {
	text = strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(text)
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;&|=,()<>", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		path, ok := realpath.Resolve(realpath.ExpandHome(strings.TrimRight(word, ".:")))
		return ok && realpath.WithinFold(path, o.repo.Root)
	})
}

func (o origin) snapshot(ctx context.Context, store string) (git.Snapshot, error) {
	if o.tree != "" {
		return git.Store{Repo: o.repo, Dir: store}.Committed(ctx, o.tree)
	}
	return git.Store{Repo: o.repo, Dir: store}.Snapshot(ctx)
}

// copyTo makes root a repository of one commit, so that no later commit of the
// user's can give the solution away.
func (o origin) copyTo(ctx context.Context, store string, snapshot git.Snapshot, root string) error {
	if err := (git.Store{Repo: o.repo, Dir: store}).Export(ctx, snapshot, root); err != nil {
		return err
	}
	if err := git.InitScratch(ctx, root, o.writable); err != nil {
		return fmt.Errorf("in the copy of %s: %w", o.repo.Root, err)
	}
	return nil
}

// verifyIn moves the checks that are configured for the origin onto its copy at root.
func (o origin) verifyIn(root string, settings config.Verify) config.Verify {
	checks := verify.Configured(settings, o.repo.Root, filepath.Join(o.repo.Root, o.within))
	settings.Mode = verify.ModeIn(settings, filepath.Join(o.repo.Root, o.within))
	settings.Checks, settings.Projects = nil, map[string]config.Project{}
	if checks != nil {
		settings.Projects[root] = config.Project{Checks: []string{}} // none are to be detected
	}
	for _, check := range checks {
		folder := filepath.Join(root, check.Dir)
		settings.Projects[folder] = config.Project{Checks: append(settings.Projects[folder].Checks, check.Command)}
	}
	return settings
}

// trustIn returns the flags that have Codex trust the copy at root as far as the
// user trusts the origin. Left undecided, Codex 0.156 would trust each copy and
// write that into the user's config.
func (o origin) trustIn(root string, h home.Home) []string {
	settings, _ := usercodex.ReadConfig(h) // Codex does not start with a file that cannot be read
	level := cmp.Or(settings.ProjectTrust[filepath.Join(o.repo.Root, o.within)], settings.ProjectTrust[o.repo.Root], "untrusted")
	flags := []string{"--config", fmt.Sprintf("projects={%q={trust_level=%q}}", root, level)}
	if level != "trusted" {
		// There Codex would ask before each edit, with nobody to answer. The sandbox still holds.
		flags = append(flags, "--config", `approval_policy="never"`)
	}
	return flags
}

// setUp shows the end of a command's output only if it fails. The output goes to
// a file, which a process left in the background cannot hold us on.
func setUp(ctx context.Context, dir string, commands []string) error {
	const shown = 2 << 10
	shell := cli.Shell{Name: "sh", Path: "/bin/sh"}
	if runtime.GOOS == "windows" {
		shell = cli.Shell{Name: "cmd", Path: "cmd"}
	}
	log, err := os.CreateTemp("", "jevctl-output")
	if err != nil {
		return err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	for _, command := range commands {
		start, _ := log.Seek(0, io.SeekEnd)
		cmd := shell.Command(ctx, command)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
		// A project's install scripts have no use for the key.
		cmd.Env = append(cmd.Environ(), keystore.Variable+"=")
		if err := cmd.Run(); err != nil {
			end, _ := log.Seek(0, io.SeekEnd)
			output, _ := io.ReadAll(io.NewSectionReader(log, max(start, end-shown), shown))
			return fmt.Errorf("setup %q: %w\n%s", command, err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}
