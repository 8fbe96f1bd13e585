// Package git reads a user's repository and notes the state of its work tree.
//
// A coding agent may have written anything in that repository, and our callers
// run outside its sandbox. So no call made here runs a program that the
// repository names (hooks, fsmonitor, filters, diff drivers, pagers, fetch
// helpers, or git itself inside a submodule), and none writes to the user's
// files, index, refs or object store.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jevctl/agent/util/bounded"
	"jevctl/agent/util/realpath"
	"jevctl/agent/util/writable"
)

// ErrNotRepository means that the folder is not inside a git work tree.
var ErrNotRepository = errors.New("not in a git work tree")

// maxOutput holds the listing of some two million files.
const maxOutput = 256 << 20

// Repo is one work tree.
type Repo struct {
	// Root is the top folder of the work tree, with links resolved.
	Root string

	program                           string
	env                               []string
	gitDir, commonDir, index, objects string
	settings                          []Setting
	overrides                         []string // settings that disarm the programs this repository's config names
	limit                             int      // on a command's output, in place of maxOutput
}

// A Setting is one line of git's configuration.
type Setting struct {
	// Key is in lower case, except for a subsection.
	Key, Value string
	// File is the absolute path of the file that holds it, or "" if no file does.
	File string
}

// GitDir returns the work tree's own git directory.
func (r *Repo) GitDir() string { return r.gitDir }

// CommonDir returns the git directory that all of the repository's work trees share.
func (r *Repo) CommonDir() string { return r.commonDir }

// Settings returns the configuration of every scope, included files too, as it was when the repository was opened.
func (r *Repo) Settings() []Setting { return r.settings }

// Open finds the work tree that holds dir. The error wraps ErrNotRepository if there is none, and
// exec.ErrNotFound if git is not installed. The coding agent can write in that project, as in an
// active .venv/bin, and in the writable folders, so no git that lies there is run.
func Open(ctx context.Context, dir string, w writable.Folders) (*Repo, error) {
	project := realpath.Project(dir)
	program, err := findGit(ctx, w.With(project))
	if err != nil && w.Spares(project) {
		program, err = findGit(ctx, w)
	} else {
		w = w.With(project)
	}
	if err != nil {
		return nil, err
	}
	return OpenAs(ctx, program, dir, append(os.Environ(), "PATH="+w.SearchPath()))
}

func findGit(ctx context.Context, w writable.Folders) (string, error) {
	programs, err := w.Programs("git")
	for _, program := range programs {
		if program, err := pastAppleShim(ctx, program); err == nil {
			return program, nil
		}
	}
	return "", cmp.Or[error](err, &exec.Error{Name: "git", Err: exec.ErrNotFound})
}

// pastAppleShim gives the real git in place of macOS's /usr/bin/git, which lies beside xcode-select. That
// one runs whatever a cache in the temporary folder names, and the coding agent can write there.
func pastAppleShim(ctx context.Context, program string) (string, error) {
	target, _ := realpath.Resolve(program)
	xcodeSelect, err := exec.LookPath(filepath.Join(filepath.Dir(target), "xcode-select"))
	if err != nil {
		return program, nil
	}
	tools, err := exec.CommandContext(ctx, xcodeSelect, "--print-path").Output()
	if err != nil {
		return "", err
	}
	return exec.LookPath(strings.TrimSpace(string(tools)) + "/usr/bin/git")
}

// OpenAs is Open with the git and the environment variables of another process, to see the settings that it would see.
func OpenAs(ctx context.Context, program, dir string, variables []string) (*Repo, error) {
	r := &Repo{Root: dir, program: program, env: environment(variables)}
	out, err := r.run(ctx, "", "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "index", "--git-path", "objects")
	if e, ok := errors.AsType[*Error](err); ok && (strings.Contains(e.Message, "not a git repository") || strings.Contains(e.Message, "must be run in a work tree")) {
		err = fmt.Errorf("%s: %w", dir, ErrNotRepository)
	}
	if err != nil {
		return nil, err
	}
	paths := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(paths) != 5 {
		return nil, fmt.Errorf("%s: the repository's path holds a line break", dir)
	}
	// Git answers relative to the folder's real place, not to the link that led there.
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	for i, field := range []*string{&r.Root, &r.gitDir, &r.commonDir, &r.index, &r.objects} {
		if *field = filepath.Clean(paths[i]); !filepath.IsAbs(*field) {
			*field = filepath.Join(dir, *field)
		}
	}
	// core.worktree can name any folder, which would turn our reads on it.
	if !realpath.WithinFold(dir, r.Root) {
		return nil, fmt.Errorf("%s: %w", dir, ErrNotRepository)
	}
	if err := r.readSettings(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// readSettings also disarms filters and configured hooks, one by one, since git has no switch for all of them.
func (r *Repo) readSettings(ctx context.Context) error {
	out, err := r.run(ctx, "", "config", "--list", "--show-origin", "-z")
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		origin, file, _ := strings.Cut(fields[0], ":")
		switch {
		case origin == "command line": // our own
			continue
		case origin != "file":
			file = ""
		case !filepath.IsAbs(file):
			file = r.Root + string(filepath.Separator) + file
		}
		r.settings = append(r.settings, Setting{key, value, file})

		switch section := key[:strings.LastIndexByte(key, '.')+1]; {
		case strings.HasPrefix(key, "filter."):
			r.overrides = append(r.overrides, section+"clean=", section+"smudge=", section+"process=", section+"required=false")
		case strings.HasPrefix(key, "hook.") && strings.HasSuffix(key, ".command"):
			r.overrides = append(r.overrides, section+"enabled=false")
		default:
			continue
		}
		if strings.Contains(key, "=") {
			return fmt.Errorf("%s: git setting %q cannot be switched off, because its name holds \"=\"", r.Root, key)
		}
	}
	return err
}

// InitScratch makes a folder of our own a repository whose one commit holds all its files.
// None of the user's git settings, hooks or signing takes part.
func InitScratch(ctx context.Context, dir string, w writable.Folders) error {
	program, err := findGit(ctx, w)
	r := Repo{
		Root: dir, program: program, env: append(environment(os.Environ()), "PATH="+w.SearchPath(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull),
		overrides: []string{"user.name=jevctl", "user.email=", "gc.auto=0", "maintenance.auto=false"},
	}
	for _, command := range []string{"init --template= --initial-branch=main", "add --all --force", "commit --quiet --allow-empty --message=Start"} {
		if err == nil {
			_, err = r.run(ctx, "", strings.Fields(command)...)
		}
	}
	return err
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
	out, err := r.run(ctx, "", append([]string{command}, args...)...)
	return []byte(out), err
}

// Fields splits the output of a command that was given -z.
func Fields[Text string | []byte](out Text) []string {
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

// run returns what a command printed. If that is too much, it ends the command and returns the start, with bounded.ErrTooLarge.
func (r *Repo) run(ctx context.Context, input string, args ...string) (string, error) {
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
	stdout, stderr := &bounded.Buffer{Head: cmp.Or(r.limit, maxOutput), StopWhenFull: true}, &bounded.Buffer{Head: 4 << 10}
	cmd := exec.CommandContext(ctx, r.program, append(argv, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.Root, r.env, 5*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), stdout, stderr

	err := cmd.Run()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return stdout.String(), nil
	case stdout.Cut():
		err = fmt.Errorf("output is %w", bounded.ErrTooLarge)
	case ctx.Err() != nil:
		err = ctx.Err()
	case exited:
		return stdout.String(), &Error{Command: args[0], Code: exit.ExitCode(), Message: strings.TrimSpace(stderr.String())}
	}
	return stdout.String(), fmt.Errorf("git %s in %s: %w", args[0], r.Root, err)
}

// environment drops the variables that would point git at another repository or
// name a program, and keeps those that say where the user's own config is.
func environment(variables []string) []string {
	kept := []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"}
	env := slices.DeleteFunc(slices.Clone(variables), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(kept, name)
	})
	// An empty list of protocols stops lazy fetches in versions that lack the first switch.
	return append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
}
