package rules

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/git"
	"jevctl/agent/place"
)

// recoverable returns nil if each path is, or lies in, an ignored folder, or is
// tracked and unmodified with nothing else in it.
func recoverable(ctx context.Context, workspace string, paths []string) error {
	repo, err := git.Open(ctx, workspace)
	if err != nil {
		return err
	}
	folders := []string{workspace}
	for _, path := range paths {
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
	for i, path := range paths {
		switch source := sources[i+1]; {
		case source == "" || folders[i+1] == workspace:
			committed = append(committed, path)
		case place.Within(source, repo.Root) && !place.Within(source, filepath.Join(repo.Root, ".git")):
			committed = append(committed, source)
		}
	}
	tracked, ignored, err := unmodified(ctx, repo, slices.Concat(paths, committed))
	if err != nil {
		return err
	}
	for _, path := range committed {
		within := func(file string) bool { return place.Within(file, path) }
		if !slices.ContainsFunc(tracked, within) || slices.ContainsFunc(ignored, within) {
			return fmt.Errorf("%q is neither an ignored folder nor wholly committed", path)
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

// unmodified lists the tracked and the ignored files under the paths, and fails if anything else is there or was changed.
func unmodified(ctx context.Context, repo *git.Repo, paths []string) (tracked, ignored []string, err error) {
	list := func(want, command string, args ...string) (files []string, err error) {
		for _, path := range paths {
			args = append(args, ":(literal)"+path)
		}
		out, err := repo.Output(ctx, command, args...)
		for _, entry := range git.Fields(out) {
			file, ok := strings.CutPrefix(entry, want)
			if !ok {
				return nil, fmt.Errorf("git has no copy of the present state of %q", strings.TrimSpace(entry[2:]))
			}
			files = append(files, filepath.Join(repo.Root, file))
		}
		return files, err
	}
	if ignored, err = list("!! ", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--"); err != nil {
		return nil, nil, err
	}
	// Any other tag is a file whose changes git was told not to look for.
	tracked, err = list("H ", "ls-files", "-z", "-v", "--")
	return tracked, ignored, err
}
