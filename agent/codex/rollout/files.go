// Package rollout reads the history that Codex keeps of its threads.
//
// It only reads, and keeps no more of a file than one context window. A
// call belongs to the thread that made it: history that a fork or a sub-agent
// inherited is never reported again.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"jevctl/agent/codex/review"
)

// parallelReads is how many threads are read at once. Each may hold one history in memory.
const parallelReads = 4

// File is one thread's rollout.
type File struct{ Path string }

// name identifies a rollout wherever it lies and however it is stored.
func (f File) name() string { return strings.TrimSuffix(filepath.Base(f.Path), ".zst") }

// List returns the rollouts in a Codex home, archived ones too, oldest first.
// One that exists both plain and compressed is listed once.
func List(codexHome string) ([]File, error) {
	var files []File
	for _, folder := range []string{"sessions", "archived_sessions"} {
		// The trailing separator makes the walk follow a linked folder.
		root := filepath.Join(codexHome, folder) + string(filepath.Separator)
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if name := (File{path}).name(); strings.HasPrefix(name, "rollout-") && strings.HasSuffix(name, ".jsonl") {
				files = append(files, File{path})
			}
			// Codex may archive or compress a thread while we walk.
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("list Codex's threads: %w", err)
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.name(), b.name()) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.name() == b.name() }), nil
}

// ReadAll calls read for each rollout that has changed since a time, several at once, and gives it all the
// rollouts too. A file whose reading fails is named in unreadable, and does not stop the others.
// Progress is told how many are done, from several goroutines.
func ReadAll[T any](ctx context.Context, codexHome string, since time.Time, progress func(done, total int),
	read func(file File, all []File) (T, error),
) (results []T, unreadable []string, err error) {
	all, err := List(codexHome)
	if err != nil {
		return nil, nil, err
	}
	recent := slices.DeleteFunc(slices.Clone(all), func(f File) bool {
		info, err := os.Stat(f.Path)
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.ModTime().Before(since)
	})
	results, faults := make([]T, len(recent)), make([]error, len(recent))
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(parallelReads)
	for i, file := range recent {
		group.Go(func() error {
			if ctx.Err() == nil {
				results[i], faults[i] = read(file, all)
				progress(int(done.Add(1)), len(recent))
			}
			return context.Cause(ctx)
		})
	}
	err = group.Wait()
	for _, fault := range faults {
		if fault != nil {
			unreadable = append(unreadable, fault.Error())
		}
	}
	return results, unreadable, err
}

// liveFiles returns the rollouts of a thread that is neither archived nor compressed.
func liveFiles(sessions, threadID string) (files []File) {
	if !review.IsID(threadID) {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(sessions), "*/*/*/rollout-*-"+threadID+".jsonl") // an id is a valid pattern
	for _, name := range names {
		files = append(files, File{Path: filepath.Join(sessions, name)})
	}
	return files
}

// find returns the zero File, which cannot be read, if the thread has none.
func find(files []File, threadID string) File {
	for _, file := range files {
		if threadID != "" && strings.Contains(file.name(), threadID) {
			return file
		}
	}
	return File{}
}
