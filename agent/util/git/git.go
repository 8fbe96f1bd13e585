// Package git reads a user's repository and notes the state of its work tree.
//
// A coding agent may have written anything in that repository, and our callers
// run outside its sandbox. So no call made here runs a program that the
// repository names (hooks, fsmonitor, filters, diff drivers, pagers, fetch
// helpers, or git itself inside a submodule), and none writes to the user's
// files, index, refs or object store.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/bounded"
	"jevctl/agent/util/realpath"
)

// ErrNotRepository means that the folder is not inside a git work tree.
var ErrNotRepository = errors.New("not in a git work tree")

// maxOutput holds the listing of some two million files.
const maxOutput = 256 << 20

// Repo is one work tree.
type Repo struct {
	// Root is the top folder of the work tree, with links resolved.
	Root string

	program   string
	variables []string // the whole environment of our git, or nil for this process's own
	settings  []Setting
	gitDir    string
	commonDir string
	index     string
	objects   string
	overrides []string // settings that disarm the programs this repository's config names
}

// Open finds the work tree that holds dir. The error wraps ErrNotRepository if
// there is none, and exec.ErrNotFound if git is not installed.
func Open(ctx context.Context, dir string) (*Repo, error) {
	program, err := findGit(dir)
	if err != nil {
		return nil, err
	}
	return OpenAs(ctx, program, dir, nil)
}

func findGit(dir string) (string, error) {
	for _, folder := range realpath.SearchOutside(os.Getenv("PATH"), dir) {
		if program, err := exec.LookPath(filepath.Join(folder, "git")); err == nil {
			return program, nil
		}
	}
	return "", &exec.Error{Name: "git", Err: exec.ErrNotFound}
}

// OpenAs is Open with the git and the environment variables of another process, to see the settings that it would see.
func OpenAs(ctx context.Context, program, dir string, variables []string) (*Repo, error) {
	out, err := (&Repo{Root: dir, program: program, variables: variables}).Output(ctx, "rev-parse",
		"--show-toplevel", "--git-dir", "--git-path", "index", "--git-path", "objects", "--git-common-dir")
	if failure, ok := errors.AsType[*Error](err); ok && outsideWorkTree(failure.Message) {
		return nil, fmt.Errorf("%s: %w", dir, ErrNotRepository)
	}
	if err != nil {
		return nil, err
	}
	paths := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if len(paths) != 5 {
		return nil, fmt.Errorf("%s: the repository's path holds a line break", dir)
	}
	// Git answers relative to the folder's real place, not to the link that led there.
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	for i, path := range paths {
		if paths[i] = filepath.Clean(path); !filepath.IsAbs(path) {
			paths[i] = filepath.Join(dir, path)
		}
	}
	// core.worktree can name any folder, which would turn our reads on it.
	if !realpath.WithinFold(dir, paths[0]) {
		return nil, fmt.Errorf("%s: %w", dir, ErrNotRepository)
	}
	repo := &Repo{Root: paths[0], program: program, variables: variables, gitDir: paths[1], index: paths[2], objects: paths[3], commonDir: paths[4]}
	if repo.settings, err = repo.readSettings(ctx); err != nil {
		return nil, err
	}
	if repo.overrides, err = repo.findOverrides(); err != nil {
		return nil, err
	}
	return repo, nil
}

// GitDir returns the work tree's own git directory.
func (r *Repo) GitDir() string { return r.gitDir }

// CommonDir returns the git directory that all of the repository's work trees share.
func (r *Repo) CommonDir() string { return r.commonDir }

func outsideWorkTree(message string) bool {
	return strings.Contains(message, "not a git repository") || strings.Contains(message, "must be run in a work tree")
}

// findOverrides disarms filters and configured hooks one by one, since git has no
// switch for all of them.
func (r *Repo) findOverrides() ([]string, error) {
	var overrides []string
	for _, setting := range r.settings {
		key := setting.Key
		var values []string
		switch {
		case strings.HasPrefix(key, "filter."):
			values = []string{".clean=", ".smudge=", ".process=", ".required=false"}
		case strings.HasPrefix(key, "hook.") && strings.HasSuffix(key, ".command"):
			values = []string{".enabled=false"}
		default:
			continue
		}
		if strings.Contains(key, "=") {
			return nil, fmt.Errorf("%s: git setting %q cannot be switched off, because its name holds \"=\"", r.Root, key)
		}
		for _, value := range values {
			overrides = append(overrides, key[:strings.LastIndexByte(key, '.')]+value)
		}
	}
	slices.Sort(overrides)
	return slices.Compact(overrides), nil
}

// Output runs a read-only git command in Root and returns what it printed.
// Only commands known to be safe are accepted. Paths given as arguments are
// pathspecs: put ":(literal)" before one that came from outside.
func (r *Repo) Output(ctx context.Context, command string, args ...string) ([]byte, error) {
	switch command {
	case "status":
		// To see whether a submodule is dirty, git would run under that submodule's config.
		args = append([]string{"--ignore-submodules=dirty"}, args...)
	case "rev-parse", "rev-list", "ls-files", "ls-tree", "cat-file", "check-ignore":
	default:
		return nil, fmt.Errorf("git %s is not known to be safe in an untrusted repository", command)
	}
	out := newOutput(maxOutput)
	err := r.run(ctx, call{stdout: out}, command, args...)
	if out.Cut() {
		return nil, fmt.Errorf("git %s in %s: output is %w", command, r.Root, bounded.ErrTooLarge)
	}
	return out.Bytes(), err
}

// Fields splits the output of a command that was given -z.
func Fields(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// Error is a git command that ran and failed.
type Error struct {
	Command string
	Code    int
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s: exit status %d: %s", e.Command, e.Code, e.Message)
}

type call struct {
	env    []string
	stdin  io.Reader
	stdout io.Writer
}

func (r *Repo) run(ctx context.Context, c call, command string, args ...string) error {
	argv := []string{"--no-pager", "--no-optional-locks", "--no-replace-objects"}
	for _, setting := range slices.Concat([]string{
		"core.hooksPath=" + os.DevNull,
		"core.fsmonitor=",
		"core.splitIndex=false", // or writing our own index would add a shared one to .git
		"core.safecrlf=false",
		"core.looseCompression=0", // what we write is deleted when the task ends
		"core.quotePath=false",
		"submodule.recurse=false",
		"status.submoduleSummary=false",
		"log.showSignature=false",
	}, r.overrides) {
		argv = append(argv, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, r.program, slices.Concat(argv, []string{command}, args)...)
	cmd.Dir = r.Root
	cmd.Env = append(r.environment(), c.env...)
	stderr := &bounded.Buffer{Head: 4 << 10}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, stderr
	cmd.WaitDelay = 5 * time.Second

	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Error{Command: command, Code: exit.ExitCode(), Message: strings.TrimSpace(stderr.String())}
	}
	return fmt.Errorf("git %s in %s: %w", command, r.Root, err)
}

// environment drops the variables that would point git at another repository or
// name a program, and keeps those that say where the user's own config is.
func (r *Repo) environment() []string {
	env := slices.Clone(r.variables)
	if env == nil {
		env = os.Environ()
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		switch name, _, _ := strings.Cut(strings.ToUpper(entry), "="); name {
		case "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES":
			return false
		default:
			return strings.HasPrefix(name, "GIT_")
		}
	})
	// An empty list of protocols stops lazy fetches in versions that lack the first switch.
	return append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
}

// newOutput keeps a command's first limit bytes, and ends the command if it prints more.
func newOutput(limit int) *bounded.Buffer { return &bounded.Buffer{Head: limit, StopWhenFull: true} }
