package record

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// ReadBackward visits the records from the newest on, until visit returns false.
// Its time does not depend on how much lies before that point.
func ReadBackward(dir string, visit func(Record) bool) error {
	paths, err := files(dir, Period{})
	if err != nil {
		return unreadable(err)
	}
	for _, path := range slices.Backward(paths) {
		stopped, err := readFileBackward(path, visit)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unreadable(err)
		}
		if stopped {
			break
		}
	}
	return nil
}

func readFileBackward(path string, visit func(Record) bool) (stopped bool, err error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	end, err := f.Seek(0, io.SeekEnd)
	buffer := make([]byte, batchSize)
	for err == nil && end > 0 {
		lines := buffer[:min(end, batchSize)]
		start := end - int64(len(lines))
		if _, err := f.ReadAt(lines, start); err != nil {
			return false, err
		}
		if start > 0 {
			// The first line may have begun earlier, so it is left for the next run.
			lines = lines[bytes.IndexByte(lines[:len(lines)-1], '\n')+1:]
		}
		end -= int64(len(lines))
		var b batch
		b.decode(lines, Period{}, nil)
		for _, r := range slices.Backward(b.records) {
			if !visit(r) {
				return true, nil
			}
		}
	}
	return false, err
}
