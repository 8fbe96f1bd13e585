package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

const (
	maxCrashLog    = 1 << 20
	followInterval = 200 * time.Millisecond
)

// crashLog receives the agent's standard error under launchd and the
// supervisor: what it could not write to its own log. systemd has its journal.
func (s Service) crashLog() string { return filepath.Join(filepath.Dir(s.home.Log()), "crash.log") }

// openCrashLog starts the file afresh when a crash loop has filled it.
func (s Service) openCrashLog() (*os.File, error) {
	if err := os.Mkdir(filepath.Dir(s.crashLog()), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := os.Stat(s.crashLog()); err == nil && info.Size() > maxCrashLog {
		_ = os.Remove(s.crashLog()) // if it stays, it only grows
	}
	return os.OpenFile(s.crashLog(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// CrashReports says where the reasons for the agent's crashes are kept, or ""
// if it is known that there are none.
func (s Service) CrashReports() string {
	if s.Kind() == Systemd {
		return "`journalctl --user-unit " + s.name() + "`"
	}
	if info, err := os.Stat(s.crashLog()); err != nil || info.Size() == 0 {
		return ""
	}
	return s.crashLog()
}

// lastWords is the end of the agent's log, to be appended to an error.
func (s Service) lastWords() string {
	data, _ := os.ReadFile(s.home.Log())
	if line := bytes.TrimSpace(lastLines(data, 1)); len(line) > 0 {
		return "; its log ends: " + string(line)
	}
	return ""
}

func lastLines(data []byte, n int) []byte {
	start := len(data)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(data[:start-1], '\n') + 1
	}
	return data[start:]
}

// Logs writes the last lines of the agent's log. With follow, it goes on across
// rotations until ctx ends.
func (s Service) Logs(ctx context.Context, w io.Writer, lines int, follow bool) error {
	data, err := os.ReadFile(s.home.Log()) // rotation bounds its size
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := w.Write(lastLines(data, lines)); err != nil || !follow {
		return err
	}
	// The file is not kept open, which on Windows would block the rotation.
	for offset := int64(len(data)); sleep(ctx, followInterval); {
		file, err := os.Open(s.home.Log())
		if err != nil {
			offset = 0 // not written yet, or being rotated
			continue
		}
		if size, _ := file.Seek(0, io.SeekEnd); size < offset {
			offset = 0
		}
		n, err := io.Copy(w, io.NewSectionReader(file, offset, math.MaxInt64))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		offset += n
	}
	return nil
}
