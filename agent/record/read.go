package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"
)

// batchSize is how much text one goroutine decodes at a time. It is far above
// any record, so a longer line is damage.
const batchSize = 256 << 10

// Skipped counts the lines that could not be used.
type Skipped struct {
	// Damaged lines were torn by a crash or a full disk, or are not records.
	Damaged int `json:"damaged"`
	// Newer lines have a kind or a schema that this build does not know.
	Newer int `json:"newer"`
}

// Read visits the records of a period in the order in which they were written,
// on the caller's goroutine. visit may keep them. Fields that this build does
// not know are ignored, and a folder that does not exist is an empty log.
func Read(dir string, period Period, visit func(Record)) (Skipped, error) {
	var err error
	// Decoding copies what it keeps, so a run's buffer can take the next.
	buffers := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	batches := make(chan *batch, min(2*runtime.GOMAXPROCS(0), 16))
	go func() {
		defer close(batches)
		err = split(dir, period, func(lines []byte) {
			b, text := &batch{done: make(chan struct{})}, buffers.Get().(*bytes.Buffer)
			text.Reset()
			text.Write(lines)
			go func() {
				b.decode(text.Bytes(), period)
				buffers.Put(text)
			}()
			batches <- b
		})
	}()
	var skipped Skipped
	for b := range batches {
		<-b.done
		for _, r := range b.records {
			visit(r)
		}
		skipped.Damaged += b.skipped.Damaged
		skipped.Newer += b.skipped.Newer
	}
	if err != nil {
		return skipped, fmt.Errorf("read the records: %w", err)
	}
	return skipped, nil
}

// split emits the text of the period's files in runs of whole lines, which emit must not keep.
func split(dir string, period Period, emit func([]byte)) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	buffer := make([]byte, batchSize)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && period.mayHold(entry.Name()) {
			err = splitFile(filepath.Join(dir, entry.Name()), buffer, emit)
		}
	}
	return err
}

func splitFile(path string, buffer []byte, emit func([]byte)) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for kept := 0; ; {
		n, err := io.ReadFull(f, buffer[kept:])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			emit(buffer[:kept+n])
			return nil
		}
		if err != nil {
			return err
		}
		if end := bytes.LastIndexByte(buffer, '\n') + 1; end > 0 {
			emit(buffer[:end])
			kept = copy(buffer, buffer[end:])
		} else {
			kept = copy(buffer, "too long")
		}
	}
}

type batch struct {
	done    chan struct{}
	records []Record
	skipped Skipped
}

func (b *batch) decode(text []byte, period Period) {
	defer close(b.done)
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		r := ofKind(Kind(gjson.GetBytes(line, "kind").Str))
		// A report's time goes into decoding, at which this library is twice as quick.
		usable := r != nil && json.Unmarshal(line, r) == nil && !r.header().Time.IsZero() &&
			r.header().SchemaVersion >= 1 && r.header().SchemaVersion <= SchemaVersion
		if !usable {
			b.skipped.count(line, r != nil)
		} else if period.Contains(r.header().Time) {
			b.records = append(b.records, r)
		}
	}
}

func (s *Skipped) count(line []byte, knownKind bool) {
	version := gjson.GetBytes(line, "schema_version").Int()
	if json.Valid(line) && (version > SchemaVersion || version > 0 && !knownKind) {
		s.Newer++
	} else {
		s.Damaged++
	}
}

func ofKind(kind Kind) Record {
	switch kind {
	case KindCall:
		return new(Call)
	case KindReview:
		return new(Review)
	case KindTask:
		return new(Task)
	case KindHook:
		return new(Hook)
	}
	return nil
}
