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
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"

	"jevctl/agent/util/bom"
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
	return ReadMentions(dir, period, "", visit)
}

// ReadKind is Read for the records of one type, and wastes no time on the others.
func ReadKind[R Record](dir string, period Period, visit func(R)) error {
	var none R
	_, err := ReadMentions(dir, period, `"`+string(none.kind())+`"`, func(r Record) {
		if r, ok := r.(R); ok {
			visit(r)
		}
	})
	return err
}

// ReadMentions is Read for the lines that hold some text, such as an id. The
// others are neither decoded nor counted.
func ReadMentions(dir string, period Period, mention string, visit func(Record)) (Skipped, error) {
	// The batches take turns: while the oldest is visited and filled again, the others are decoded.
	batches, turn := make([]batch, min(2*runtime.GOMAXPROCS(0)+1, 16)), 0
	visitOldest := func() *batch {
		b := &batches[turn%len(batches)]
		turn++
		b.decoding.Wait()
		for _, r := range b.records {
			visit(r)
		}
		b.records = nil
		return b
	}
	start := func(lines []byte) {
		if bytes.Contains(lines, []byte(mention)) {
			b := visitOldest()
			b.text = append(b.text[:0], lines...)
			b.decoding.Go(func() { b.decode(period, []byte(mention)) })
		}
	}
	paths, err := files(dir, period)
	buffer := make([]byte, batchSize)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = split(paths[i], buffer, start)
	}
	var skipped Skipped
	for range batches {
		b := visitOldest()
		skipped.Damaged += b.skipped.Damaged
		skipped.Newer += b.skipped.Newer
	}
	if err != nil {
		return skipped, unreadable(err)
	}
	return skipped, nil
}

// ReadBackward visits the records from the newest on, until visit returns false.
// It decodes none before that point, and opens no earlier day's file.
func ReadBackward(dir string, visit func(Record) bool) error {
	paths, err := files(dir, Period{})
	if err != nil {
		return unreadable(err)
	}
	for _, path := range slices.Backward(paths) {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unreadable(err)
		}
		for _, line := range slices.Backward(bytes.Split(text, []byte("\n"))) {
			if len(line) > batchSize { // damage, whose nesting could overflow the decoder's stack
				continue
			}
			if r := decode(line, new(Skipped)); r != nil && !visit(r) {
				return nil
			}
		}
	}
	return nil
}

func unreadable(err error) error { return fmt.Errorf("read the records: %w", err) }

// files lists the paths that may hold records of the period, oldest first.
func files(dir string, period Period) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() && period.mayHold(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// split emits a file's text in runs of whole lines, which emit must not keep.
// A file that was deleted since it was listed is passed over.
func split(path string, buffer []byte, emit func([]byte)) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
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
	decoding sync.WaitGroup
	text     []byte
	records  []Record
	skipped  Skipped
}

func (b *batch) decode(period Period, mention []byte) {
	for line := range bytes.Lines(b.text) {
		if !bytes.Contains(line, mention) {
			continue
		}
		if r := decode(line, &b.skipped); r != nil && period.Contains(r.header().Time) {
			b.records = append(b.records, r)
		}
	}
}

// decode returns a line's record, or else nil. It counts a line that cannot be used, unless it is blank.
func decode(line []byte, skipped *Skipped) Record {
	if line = bytes.TrimSpace(bom.Trim(line)); len(line) == 0 {
		return nil
	}
	r := ofKind(Kind(gjson.GetBytes(line, "kind").Str))
	if r != nil && utf8.Valid(line) {
		// Most of a report's time goes into decoding, at which this library is quicker than our usual one: see BenchmarkDecode.
		rest, err := json.Parse(line, r, json.DontMatchCaseInsensitiveStructFields)
		if h := r.header(); err == nil && len(rest) == 0 && !h.Time.IsZero() && h.SchemaVersion >= 1 && h.SchemaVersion <= SchemaVersion {
			return r
		}
	}
	version := gjson.GetBytes(line, "schema_version").Int()
	if gjson.ValidBytes(line) && (version > SchemaVersion || version > 0 && r == nil) {
		skipped.Newer++
	} else {
		skipped.Damaged++
	}
	return nil
}

var spareCalls = sync.Pool{New: func() any { return new(Call) }}

// Recycle lets reading use c's memory for another record. Calls are half of what a report allocates.
func (c *Call) Recycle() {
	*c = Call{}
	spareCalls.Put(c)
}

func ofKind(kind Kind) Record {
	switch kind {
	case KindCall:
		return spareCalls.Get().(*Call)
	case KindReview:
		return new(Review)
	case KindTask:
		return new(Task)
	case KindHook:
		return new(Hook)
	}
	return nil
}
