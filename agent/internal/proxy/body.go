package proxy

import (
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

// Body is one call's part of a Budget. It must be released.
type Body struct {
	budget *Budget
	limit  int
	// decompressed is what Hold returned, if that is not the body on the wire.
	decompressed []byte

	mu       sync.Mutex
	borrowed [][]byte
	reserved int
	released bool
	// sending means that the transport has more to read of the latest request.
	sending bool
}

// Reserve counts memory that the caller holds itself, and reports whether the budget allows it.
func (b *Body) Reserve(size int) bool {
	if !b.budget.reserve(size, b.limit) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reserved += size
	return true
}

// Disown keeps the slices given out so far from being recycled. They count until Release.
func (b *Body) Disown() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, buffer := range b.borrowed {
		b.reserved += cap(buffer)
	}
	b.borrowed = nil
}

// Release ends the life of every slice that the Body has given out.
func (b *Body) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget.put(b.reserved, b.borrowed...)
	b.borrowed, b.reserved, b.released = nil, 0, true
}

// ReleaseIfSent is Release, unless upstream has answered a request that is still on its way.
func (b *Body) ReleaseIfSent() {
	b.mu.Lock()
	sending := b.sending
	b.mu.Unlock()
	if !sending {
		b.Release()
	}
}

// grow returns text in a buffer with room for n more bytes. Text is nil or comes from grow, and is unchanged after an error.
func (b *Body) grow(text []byte, n int) ([]byte, error) {
	need := len(text) + n
	switch {
	case need <= cap(text):
		return text, nil
	case need > MaxBody+1: // the last byte is where a reader finds the end
		return text, ErrTooLarge
	}
	const least = 32 << 10
	size := max(need+need/8, 2*cap(text), least) // the thread's next call is a little longer
	buffer := b.budget.take(min(size, MaxBody+1), b.limit)
	if buffer == nil {
		return text, ErrMemoryFull
	}
	buffer = append(buffer, text...)
	b.giveBack(text)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.borrowed = append(b.borrowed, buffer)
	return buffer, nil
}

// giveBack recycles one buffer, if the Body still owns it.
func (b *Body) giveBack(text []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.borrowed, func(own []byte) bool { return cap(text) > 0 && &own[:1][0] == &text[:1][0] }); i >= 0 {
		b.budget.put(0, b.borrowed[i])
		b.borrowed = slices.Delete(b.borrowed, i, i+1)
	}
}

// roomFor returns a buffer for a body of that size, which is negative if unknown.
func (b *Body) roomFor(size int64) ([]byte, error) {
	return b.grow(nil, int(min(max(size, 0), MaxBody+1))+1)
}

// ReadAll reads r, whose size is negative if unknown. With an error it returns what it has taken from r.
func (b *Body) ReadAll(r io.Reader, size int64) ([]byte, error) {
	text, err := b.roomFor(size)
	for err == nil {
		var n int
		n, err = r.Read(text[len(text):cap(text)])
		if text = text[:len(text)+n]; err == nil {
			text, err = b.grow(text, 1)
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a connection that broke
		err = nil
	}
	return text, err
}

// guarded reads from a Body's memory. The transport may still be sending a request
// whose response has ended, and must never send another call's bytes.
type guarded struct {
	body *Body
	rest net.Buffers
}

func (g *guarded) Read(p []byte) (int, error) {
	g.body.mu.Lock()
	defer g.body.mu.Unlock()
	switch {
	case len(g.rest) == 0: // the transport looks for the end after the last byte, and an error then would cut the reply
		return 0, io.EOF
	case g.body.released:
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := g.rest.Read(p)
	g.body.sending = len(g.rest) > 0
	return n, err
}

func (b *Body) reader(pieces ...[]byte) io.Reader {
	return &guarded{b, slices.Clone(pieces)}
}

type readCloser struct {
	io.Reader
	io.Closer
}

// Hold reads a request's body and returns it decompressed. Whatever the error, the
// request can still be sent as it came.
func (b *Body) Hold(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, io.ErrUnexpectedEOF
	}
	wire, err := b.ReadAll(req.Body, req.ContentLength)
	if err != nil {
		req.Body = readCloser{io.MultiReader(b.reader(wire), req.Body), req.Body}
		return nil, err
	}
	b.attach(req, codex.Spliced{wire})
	body, err := b.decode(req.Header, wire)
	if contentEncoding(req.Header) != "" {
		b.decompressed = body
	}
	return body, err
}

// DropDecompressed ends the life of what Hold returned, unless a request is sent from it.
func (b *Body) DropDecompressed() {
	b.giveBack(b.decompressed)
	b.decompressed = nil
}

// Replace returns a copy of a held request with another body, compressed as the original was.
func (b *Body) Replace(req *http.Request, body codex.Spliced) (*http.Request, error) {
	body, err := b.encode(req, body)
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
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(b.reader(pieces...)), nil }
	req.Body, _ = req.GetBody()
}

// buffer is a writer into a Body's memory.
type buffer struct {
	body *Body
	text []byte
}

func (w *buffer) Write(p []byte) (n int, err error) {
	if w.text, err = w.body.grow(w.text, len(p)); err != nil {
		return 0, err
	}
	w.text = append(w.text, p...)
	return len(p), nil
}
