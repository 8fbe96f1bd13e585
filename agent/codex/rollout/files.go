// Package rollout reads the history that Codex keeps of its threads.
//
// It only reads, and keeps no more of a file than one context window. A
// call belongs to the thread that made it: history that a fork or a sub-agent
// inherited is never reported again.
package rollout

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"jevctl/agent/codex/review"
)

const (
	// maxLine bounds one entry. The longest hold a whole compacted history.
	maxLine = 256 << 20
	// parallelReads is how many threads are read at once. Each may hold one history in memory.
	parallelReads = 4
)

// File is one thread's rollout.
type File struct {
	Path     string
	Modified time.Time
}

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
			file := File{Path: path}
			if name := file.name(); err == nil && strings.HasPrefix(name, "rollout-") && strings.HasSuffix(name, ".jsonl") {
				var info fs.FileInfo
				if info, err = os.Stat(path); err == nil {
					file.Modified = info.ModTime()
					files = append(files, file)
				}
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
	recent := slices.DeleteFunc(slices.Clone(all), func(f File) bool { return f.Modified.Before(since) })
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

func find(files []File, threadID string) (File, bool) {
	for i := 0; threadID != "" && i < len(files); i++ {
		if strings.Contains(files[i].name(), threadID) {
			return files[i], true
		}
	}
	return File{}, false
}

// eachLine calls visit with each line until it returns false. The line is only
// valid during the call.
func (f File) eachLine(visit func(line []byte) bool) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()

	var text io.Reader = file
	if strings.HasSuffix(f.Path, ".zst") {
		decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxLine))
		if err != nil {
			return err
		}
		defer decoder.Close()
		text = decoder
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 128<<10), maxLine)
	for lines.Scan() {
		if !visit(lines.Bytes()) {
			break
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read %s: %w", f.Path, err)
	}
	return nil
}
