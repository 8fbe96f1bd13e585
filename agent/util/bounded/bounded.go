// Package bounded takes in a program's output, or a file, in a fixed amount of memory,
// however much there is.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
)

// ErrTooLarge is what a Buffer with StopWhenFull returns once it has no room.
var ErrTooLarge = errors.New("too large")

// Gap stands where a Buffer has left out the middle of a stream.
const Gap = "\n[…]\n"

// A Buffer keeps the first Head and the last Tail bytes written to it.
type Buffer struct {
	Head, Tail int
	// StopWhenFull makes a write past Head fail, which ends the program that is writing.
	StopWhenFull bool

	head, tail []byte
	written    int
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.written += len(p)
	n := min(len(p), b.Head-len(b.head))
	b.head = append(b.head, p[:n]...)
	if b.StopWhenFull && n < len(p) {
		return n, ErrTooLarge
	}
	b.tail = append(b.tail, last(p[n:], b.Tail)...)
	// Letting the tail grow to twice its size keeps small writes cheap.
	if len(b.tail) > 2*b.Tail {
		b.tail = append(b.tail[:0], last(b.tail, b.Tail)...)
	}
	return len(p), nil
}

// Cut reports whether anything was left out.
func (b *Buffer) Cut() bool { return b.written > b.Head+b.Tail }

// Bytes returns what was kept, with Gap between a head and a tail that do not meet.
func (b *Buffer) Bytes() []byte {
	kept := slices.Clip(b.head)
	if b.Cut() && b.Head > 0 && b.Tail > 0 {
		kept = append(kept, Gap...)
	}
	return append(kept, last(b.tail, b.Tail)...)
}

func (b *Buffer) String() string { return string(b.Bytes()) }

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

// ReadFile returns a regular file, or its first limit bytes with ErrTooLarge.
// It is for a path that the coding agent can write, where a pipe would hang os.ReadFile.
func ReadFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe since
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err = file.Stat(); err != nil { // or another file, of another size
		return nil, err
	}
	data := make([]byte, min(info.Size(), limit))
	if _, err = io.ReadFull(file, data); err == nil && info.Size() > limit {
		err = fmt.Errorf("%s is %w", path, ErrTooLarge)
	}
	return data, err
}

// ReadWhole returns all of a file that the user named, which may be a pipe, or refuses one past limit.
func ReadWhole(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: larger than %d MiB", path, limit>>20)
	}
	return data, err
}
