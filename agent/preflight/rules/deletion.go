package rules

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/git"
	"jevctl/agent/util/realpath"
)

// A target is a path that the action destroys, with the files in it.
type target struct {
	path  string
	files []string
}

// destroy notes a path for the git check, after looking at what git would not show.
func (in *inspection) destroy(path string) {
	for folder := filepath.Dir(path); folder != in.workspace; folder = filepath.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			in.find(Unrecoverable, "%q is in a nested repository", path)
			return
		}
	}
	t, walked := target{path: path}, 0
	err := filepath.WalkDir(path, func(inner string, entry fs.DirEntry, err error) error {
		switch walked++; {
		case inner == path && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case walked > maxWalked:
			return errors.New("it holds too many files")
		case protectedName(entry.Name()):
			in.find(Protected, "%q is protected", inner)
			return fs.SkipAll
		case !entry.IsDir():
			t.files = append(t.files, inner)
		}
		return in.ctx.Err()
	})
	if err != nil {
		in.find(Unrecoverable, "%q could not be looked through: %v", path, err)
	}
	in.doomed = append(in.doomed, t)
}

// recoverable returns nil if each target is, or lies in, an ignored folder, or is
// tracked and unmodified with nothing else in it.
func (in *inspection) recoverable() error {
	ctx, workspace := in.ctx, in.workspace
	repo, err := git.Open(ctx, workspace)
	if err != nil {
		return err
	}
	// A repository of dotfiles ignores all else that the user owns.
	if realpath.WithinFold(in.home, repo.Root) {
		return errors.New("the repository holds the home folder, where ignored does not mean disposable")
	}
	var paths []string
	folders := []string{workspace}
	for _, t := range in.doomed {
		path := t.path
		paths = append(paths, path)
		switch info, err := os.Lstat(path); {
		case err != nil: // tell git that a missing path means a folder
			folders = append(folders, path+string(filepath.Separator))
		case info.IsDir():
			folders = append(folders, path)
		default:
			folders = append(folders, filepath.Dir(path))
		}
	}
	sources, err := ignoredBy(ctx, repo, folders)
	if err != nil {
		return err
	}
	if sources[0] != "" && workspace != repo.Root {
		return errors.New("the repository around the workspace ignores all of it")
	}

	// The coding agent can edit a .gitignore without any review, so a rule counts only once it is committed.
	var committed []string
	for i, t := range in.doomed {
		switch source := sources[i+1]; {
		case source != "" && folders[i+1] != workspace:
			if realpath.Within(source, repo.Root) && !realpath.Within(source, filepath.Join(repo.Root, ".git")) {
				committed, paths = append(committed, source), append(paths, source)
			}
		case len(t.files) == 0:
			return fmt.Errorf("%q is neither an ignored folder nor committed", t.path)
		default:
			committed = append(committed, t.files...)
		}
	}
	tracked, err := unmodified(ctx, repo, paths)
	if err != nil {
		return err
	}
	for _, file := range committed {
		if !tracked[file] {
			return fmt.Errorf("git has no copy of %q", file)
		}
	}
	return nil
}

// ignoredBy returns, for each path, the file whose rule ignores it, or "".
func ignoredBy(ctx context.Context, repo *git.Repo, paths []string) ([]string, error) {
	out, err := repo.Output(ctx, "check-ignore", append([]string{"--no-index", "--verbose", "--non-matching", "--"}, paths...)...)
	if failure, ok := errors.AsType[*git.Error](err); ok && failure.Code == 1 {
		return make([]string, len(paths)), nil
	}
	if err != nil {
		return nil, err
	}
	var sources []string
	for line := range strings.Lines(string(out)) {
		// "source:line:pattern\tpath", where a source may start with a drive and is quoted if it is unusual.
		drive := filepath.VolumeName(line)
		source, rest, _ := strings.Cut(line[len(drive):], ":")
		number, pattern, _ := strings.Cut(rest, ":")
		if source == "" || source[0] == '"' || strings.Trim(number, "0123456789") != "" || strings.HasPrefix(pattern, "!") {
			sources = append(sources, "")
		} else {
			sources = append(sources, filepath.Clean(absolute(repo.Root, drive+source)))
		}
	}
	if len(sources) != len(paths) {
		return nil, errors.New("git did not say of each path whether it is ignored")
	}
	return sources, nil
}

// unmodified returns the tracked files under the paths, and fails if any was changed or an untracked one is there.
func unmodified(ctx context.Context, repo *git.Repo, paths []string) (map[string]bool, error) {
	specs := []string{"--"}
	for _, path := range paths {
		specs = append(specs, ":(literal)"+path)
	}
	changed, err := repo.Output(ctx, "status", append([]string{"--porcelain", "-z", "--no-renames", "--untracked-files=all"}, specs...)...)
	if err != nil {
		return nil, err
	}
	listed, err := repo.Output(ctx, "ls-files", append([]string{"-z", "-v"}, specs...)...)
	tracked := map[string]bool{}
	for _, entry := range git.Fields(slices.Concat(changed, listed)) {
		// No status has this tag. Any other from ls-files is a file whose changes git was told not to look for.
		file, ok := strings.CutPrefix(entry, "H ")
		if !ok {
			return nil, fmt.Errorf("git has no copy of the present state of %q", strings.TrimSpace(entry[2:]))
		}
		tracked[filepath.Join(repo.Root, file)] = true
	}
	return tracked, err
}
