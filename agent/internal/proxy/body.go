package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	"jevctl/agent/codex"
)

// MaxBody is the size, on the wire and decompressed, past which a call is forwarded without being read.
const MaxBody = 64 << 20

// ErrTooLarge means that a body is larger than MaxBody.
var ErrTooLarge = errors.New("the body is too large to read")

// Body is the memory that holds one request's body. Each call repeats its whole thread,
// and fresh memory for that costs more time than reading it, so Release recycles it.
// The zero value is ready for Hold or Tee.
type Body struct {
	mu       sync.Mutex
	borrowed []*[]byte
	released bool
}

var bodies sync.Pool

// borrow returns an empty slice with room for size bytes.
func (b *Body) borrow(size int) []byte {
	size = max(size, 0) + bytes.MinRead
	memory, _ := bodies.Get().(*[]byte)
	if memory == nil || cap(*memory) < size {
		memory = new(make([]byte, 0, size+size/8)) // the thread's next call is a little longer
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.borrowed = append(b.borrowed, memory)
	return *memory
}

// Release ends the life of every slice that the Body has given out. It is optional.
func (b *Body) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, memory := range b.borrowed {
		bodies.Put(memory)
	}
	b.borrowed, b.released = nil, true
}

// guarded reads from a Body's memory. The transport may still be sending a request
// whose response has ended, and must never send another call's bytes.
type guarded struct {
	body *Body
	io.Reader
}

func (g guarded) Read(p []byte) (int, error) {
	g.body.mu.Lock()
	defer g.body.mu.Unlock()
	if g.body.released {
		return 0, http.ErrBodyReadAfterClose
	}
	return g.Reader.Read(p)
}

type readCloser struct {
	io.Reader
	io.Closer
}

// Hold reads a request's body and returns it decompressed. Whatever the error, the
// request can still be sent as it came.
func (b *Body) Hold(req *http.Request) ([]byte, error) {
	if err := unreadable(req); err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(b.borrow(int(req.ContentLength)))
	_, err := buffer.ReadFrom(io.LimitReader(req.Body, MaxBody+1))
	if err == nil && buffer.Len() > MaxBody {
		err = ErrTooLarge
	}
	if err != nil {
		req.Body = readCloser{io.MultiReader(guarded{b, buffer}, req.Body), req.Body}
		return nil, err
	}
	b.attach(req, codex.Spliced{buffer.Bytes()})
	return b.decode(req.Header, buffer.Bytes())
}

func unreadable(req *http.Request) error {
	switch {
	case req.Body == nil:
		return io.ErrUnexpectedEOF
	case req.ContentLength > MaxBody:
		return ErrTooLarge
	}
	return nil
}

// Replace returns a copy of a held request with another body, compressed as the original was.
func (b *Body) Replace(req *http.Request, body codex.Spliced) (*http.Request, error) {
	body, err := encode(req.Header, body)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	b.attach(req, body)
	return req, nil
}

func (b *Body) attach(req *http.Request, pieces codex.Spliced) {
	req.ContentLength, req.TransferEncoding = 0, nil
	for _, piece := range pieces {
		req.ContentLength += int64(len(piece))
	}
	// GetBody lets the transport try a fresh connection when a pooled one has died.
	req.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(guarded{b, new(net.Buffers(slices.Clone(pieces)))}), nil
	}
	req.Body, _ = req.GetBody()
}
