package proxy

import (
	"bytes"
	"compress/gzip"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"
)

// streamed compresses as Codex does, without stating the size.
func streamed(text []byte) []byte {
	var wire bytes.Buffer
	w, _ := zstd.NewWriter(&wire, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	_, _ = w.Write(text)
	_ = w.Close()
	return wire.Bytes()
}

func decodeWithin(budget int, wire []byte) ([]byte, *Budget, error) {
	b := NewBudget(budget)
	text, err := b.Body().decode(http.Header{"Content-Encoding": {"zstd"}}, wire)
	return text, b, err
}

func TestEveryKindOfZstdBlockIsDecoded(t *testing.T) {
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := slices.Concat(noise, make([]byte, 300_000), bytes.Repeat([]byte("words and more "), 30_000))
	if got, _, err := decodeWithin(DefaultBudget, slices.Concat(streamed(text), streamed(text))); err != nil || !bytes.Equal(got, slices.Concat(text, text)) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestAZstdBombIsRefusedBeforeAnyMemoryIsTaken(t *testing.T) {
	mebibyte := streamed(bytes.Repeat([]byte("boom"), 1<<18))
	for size, want := range map[int]error{256: ErrTooLarge, 32: ErrMemoryFull} {
		if _, b, err := decodeWithin(16<<20, bytes.Repeat(mebibyte, size)); !errors.Is(err, want) || b.used > 0 {
			t.Errorf("%d MiB: got %v, with %d bytes in use", size, err, b.used)
		}
	}
}

func TestAGzipBombStaysWithinTheBudget(t *testing.T) {
	var wire bytes.Buffer
	w := gzip.NewWriter(&wire)
	_, _ = w.Write(make([]byte, 8<<20))
	_ = w.Close()
	b := NewBudget(1 << 20)
	if _, err := b.Body().decode(http.Header{"Content-Encoding": {"gzip"}}, wire.Bytes()); !errors.Is(err, ErrMemoryFull) || b.used > b.size {
		t.Errorf("got %v, with %d bytes in use", err, b.used)
	}
}

// The call whose turn it is may need the coder.
func TestAnUrgentCallWaitsForNoMemoryWhileItHoldsACoder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, start := NewBudget(0), time.Now()
		budget.overdraft <- struct{}{}
		memory, text := budget.Body(), make([]byte, 1<<20)
		memory.Urgent = func() bool { return time.Since(start) < time.Minute }
		_, _ = rand.NewChaCha8([32]byte{}).Read(text)
		_, err := memory.encode(&http.Request{Header: http.Header{"Content-Encoding": {"zstd"}}}, [][]byte{text})
		if err != nil || time.Since(start) > 0 {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func FuzzZstdBound(f *testing.F) {
	f.Add(streamed([]byte(`{"model":"m"}`)))
	f.Add(streamed(make([]byte, 200_000)))
	f.Add(streamed(bytes.Repeat([]byte("words and more "), 100)))
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<20))
	f.Fuzz(func(t *testing.T, wire []byte) {
		bound, err := zstdBound(wire)
		if text, invalid := decoder.DecodeAll(wire, nil); err == nil && invalid == nil && len(text) > bound {
			t.Fatalf("%d bytes, where the bound is %d", len(text), bound)
		}
	})
}
