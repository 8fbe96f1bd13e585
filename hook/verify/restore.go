package verify

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"jevctl/agent/util/git"
)

// Limits on the ignored files that are copied. Larger ones are most likely build output.
const (
	maxIgnoredFile  = 4 << 20
	maxIgnoredTotal = 64 << 20
)

// restore writes the work tree as it was before the task into dir. Installed
// dependencies and ignored single files, such as .env, are in no snapshot, yet
// without them every check would fail there. The former are linked. The latter are
// copied, or a build of the old code would write through the link over the new one's.
func (j Job) restore(ctx context.Context, dir string) error {
	if err := j.Store.Export(ctx, j.Before, dir); err != nil {
		return err
	}
	ignored, err := j.Store.Repo.Output(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	from, err := os.OpenRoot(j.Store.Repo.Root)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	room := int64(maxIgnoredTotal)
	// Each step fails where the folder above is new, and then nothing earlier needs the file.
	for _, path := range git.Fields(ignored) {
		path = filepath.Clean(path)
		switch info, err := from.Lstat(path); {
		case err != nil:
		case slices.Contains(dependencyFolders(), filepath.Base(path)) || info.Mode()&os.ModeSymlink != 0:
			_ = to.Symlink(filepath.Join(from.Name(), path), path)
		case info.Mode().IsRegular() && info.Size() <= min(maxIgnoredFile, room):
			room -= info.Size()
			_ = copyFile(from, to, path, info.Mode().Perm())
		}
	}
	return nil
}

func copyFile(from, to *os.Root, path string, mode os.FileMode) error {
	source, err := from.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, io.LimitReader(source, maxIgnoredFile))
	// Being older than every source, what was built from the task's code is built again.
	return errors.Join(err, target.Close(), to.Chtimes(path, time.Time{}, time.Now().Add(-day)))
}
