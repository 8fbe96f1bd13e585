package record

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxBacklog bounds the records kept in memory while the disk refuses them.
const maxBacklog = 10000

// Log appends to the files of one folder. Each record is one write in append mode,
// so the agent and the hooks can share the files.
type Log struct {
	dir string

	mu      sync.Mutex
	backlog []line
	problem error
}

type line struct {
	file string
	text []byte
}

// NewLog touches no file until the first record.
func NewLog(dir string) *Log { return &Log{dir: dir} }

// FileName is the file that holds the records of t's day, in UTC.
func FileName(t time.Time) string { return t.UTC().Format(time.DateOnly) + ".jsonl" }

// Append implements Appender.
func (l *Log) Append(r Record) {
	next, err := encode(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && len(l.backlog) < maxBacklog {
		l.backlog = append(l.backlog, next)
	}
	l.problem = errors.Join(err, l.drain())
}

// Commit implements Appender.
func (l *Log) Commit(r Record) error {
	next, err := encode(r)
	if err != nil {
		return err
	}
	// Not under the lock: a slow disk must not hold up other calls' records.
	return l.write(next, true)
}

// Flush writes what is waiting, and returns why records are not being written, or nil.
func (l *Log) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) > 0 {
		l.problem = l.drain()
	}
	return l.problem
}

func (l *Log) drain() error {
	for len(l.backlog) > 0 {
		if err := l.write(l.backlog[0], false); err != nil {
			return err
		}
		l.backlog = l.backlog[1:]
	}
	l.backlog = nil
	return nil
}

func encode(r Record) (line, error) {
	h := r.header()
	h.SchemaVersion, h.Kind = SchemaVersion, r.kind()
	if h.Time.IsZero() {
		h.Time = time.Now()
	}
	h.Time = h.Time.UTC().Truncate(time.Millisecond)
	text, err := json.Marshal(r, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return line{FileName(h.Time), append(text, '\n')}, err
}

// write opens the file anew each time, so that users may move or delete records at will.
func (l *Log) write(next line, durable bool) error {
	const flags = os.O_RDWR | os.O_APPEND | os.O_CREATE
	path := filepath.Join(l.dir, next.file)
	f, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, os.ErrNotExist) && os.MkdirAll(l.dir, 0o700) == nil {
		f, err = os.OpenFile(path, flags, 0o600)
	}
	if err != nil {
		return err
	}
	text := next.text
	if torn(f) {
		text = append([]byte{'\n'}, text...)
	}
	n, err := f.Write(text)
	if n == len(text)-1 {
		err = nil // only the newline is missing, and a second try would double the record
	}
	if err == nil && durable {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// torn reports whether a crash or a full disk left half a line, which would swallow the next record.
func torn(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = f.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}
