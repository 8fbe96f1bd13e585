package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle is how long a file must be left alone before it is believed. An editor
	// that saves in place passes through states that are valid TOML.
	settle = 25 * time.Millisecond
	// stale is the age at which a reader looks at the file itself, since network
	// file systems send no events. An idle agent does not poll.
	stale = time.Second
)

// ErrSaving is the problem while the file is being written.
var ErrSaving = errors.New("the settings file is being saved")

// Snapshot is the settings at one moment. It never changes.
type Snapshot struct {
	Settings
	// Problem says why there are no settings. Enabled is then false.
	Problem error
	// Valid ends as soon as other settings take over, and with it any decision made under these.
	Valid context.Context

	expire context.CancelFunc
}

func newSnapshot(s Settings, problem error) *Snapshot {
	valid, expire := context.WithCancel(context.Background())
	return &Snapshot{Settings: s, Problem: problem, Valid: valid, expire: expire}
}

// Source gives the settings in force.
type Source interface {
	Current() *Snapshot
	// Reread looks at the file now, for a decision that must not outlive `jevctl off` by even a moment.
	Reread() *Snapshot
}

type fixed struct{ snapshot *Snapshot }

func (f fixed) Current() *Snapshot { return f.snapshot }
func (f fixed) Reread() *Snapshot  { return f.snapshot }

// Fixed is a Source whose settings never change.
func Fixed(s Settings) Source { return fixed{newSnapshot(s, nil)} }

// Live is a Source that follows the settings file.
type Live struct {
	path    string
	changed func(*Snapshot)
	current atomic.Pointer[Snapshot]
	readAt  atomic.Pointer[time.Time]

	mu      sync.Mutex
	watcher *fsnotify.Watcher // nil when the system has no watch to spare
	target  string            // path, with links resolved
	saving  bool
}

// Watch follows the file at path until ctx ends, and calls changed with each new snapshot.
func Watch(ctx context.Context, path string, changed func(*Snapshot)) *Live {
	l := &Live{path: path, changed: changed}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		l.watcher = watcher
		go l.follow(ctx)
	}
	l.Reread()
	return l
}

// Current implements Source.
func (l *Live) Current() *Snapshot {
	if l.watcher == nil || time.Since(*l.readAt.Load()) > stale {
		return l.Reread()
	}
	return l.current.Load()
}

// Reread implements Source.
func (l *Live) Reread() *Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readAt.Store(new(time.Now()))
	old := l.current.Load()
	if l.saving {
		return old
	}
	l.watchFolders()
	s, problem := Load(l.path)
	if old != nil && reflect.DeepEqual(s, old.Settings) && fmt.Sprint(problem) == fmt.Sprint(old.Problem) {
		return old
	}
	next := l.replace(newSnapshot(s, problem))
	l.changed(next)
	return next
}

func (l *Live) replace(next *Snapshot) *Snapshot {
	if old := l.current.Swap(next); old != nil {
		old.expire()
	}
	return next
}

// watchFolders watches folders, because a watch on a file dies at the first save by
// rename. It runs at each read, because links move and folders are made anew.
func (l *Live) watchFolders() {
	if l.watcher == nil {
		return
	}
	// A folder that cannot be watched is still read whenever the settings are stale.
	_ = l.watcher.Add(filepath.Dir(l.path))
	if target, err := filepath.EvalSymlinks(l.path); err == nil {
		l.target = target
		_ = l.watcher.Add(filepath.Dir(target))
	}
}

func (l *Live) follow(ctx context.Context) {
	defer l.watcher.Close()
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.watcher.Errors: //nolint:errcheck // whatever the cause, events were lost
			l.Reread()
		case event := <-l.watcher.Events:
			if event.Op == fsnotify.Chmod {
				l.Reread() // no save, but the new mode may let others write
			} else if l.suspend(event.Name) {
				settled = time.After(settle)
			}
		case <-settled:
			l.mu.Lock()
			l.saving = false
			l.mu.Unlock()
			l.Reread()
		}
	}
}

// suspend switches everything off at the first sign of a save, before anyone knows what it says.
func (l *Live) suspend(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if base := filepath.Base(name); base != filepath.Base(l.path) && base != filepath.Base(l.target) {
		return false
	}
	// The links' folders may be one folder under two names, so only the file's name is compared.
	l.saving = true
	l.replace(newSnapshot(Settings{}, ErrSaving))
	return true
}
