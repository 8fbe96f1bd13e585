package proxy

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jevctl/agent/codex"
)

// MaxBody is the size, on the wire and decompressed, past which a call is forwarded without being read.
const MaxBody = 64 << 20

// ErrTooLarge means that a body is larger than MaxBody.
var ErrTooLarge = errors.New("the body is too large to read")

// Body is one call's part of a Budget. It must be released, and serves one goroutine.
type Body struct {
	// Urgent, if set, reports whether the call must be read although the budget is full.
	Urgent func() bool

	budget *Budget
	limit  int
	// The call as it came, the same decompressed, and what takes its place, compressed again.
	wire, decompressed, replacement []byte
	reserved                        int
	// endTurn, if set, lets the next urgent call pass the budget.
	endTurn func()
	// coding means that the call holds a coder, which the one whose turn it is may need.
	coding bool

	mu       sync.Mutex // the transport reads on a goroutine of its own
	released bool
	// sending means that the transport has more to read of the latest request.
	sending atomic.Bool
}

// Reserve counts memory that the caller holds itself, and reports whether the budget allows it.
func (b *Body) Reserve(size int) bool {
	if !b.budget.reserve(size, b.limit) {
		return false
	}
	b.reserved += size
	return true
}

// Release ends the life of every slice that the Body has given out.
func (b *Body) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget.put(b.reserved, b.wire, b.decompressed, b.replacement)
	b.wire, b.decompressed, b.replacement, b.reserved, b.released = nil, nil, nil, 0, true
	if b.endTurn != nil {
		b.limit = b.budget.size
		b.endTurn()
	}
}

// ReleaseIfSent is Release, unless upstream has answered a request that is still on its way.
func (b *Body) ReleaseIfSent() {
	if !b.sending.Load() {
		b.Release()
	}
}

// DropDecompressed ends the life of what Hold returned, unless a request is sent from it.
func (b *Body) DropDecompressed() {
	b.budget.put(0, b.decompressed)
	b.decompressed = nil
}

// grow makes room for n more bytes in one of the Body's texts, which is unchanged after an error.
func (b *Body) grow(text *[]byte, n int) error {
	need := len(*text) + n
	switch {
	case need <= cap(*text):
		return nil
	case need > MaxBody+1: // the last byte is where a reader finds the end
		return ErrTooLarge
	}
	const least = 32 << 10
	size := max(need+need/8, 2*cap(*text), least) // the thread's next call is a little longer
	larger := b.take(min(size, MaxBody+1))
	if larger == nil {
		return ErrMemoryFull
	}
	larger = append(larger, *text...)
	b.budget.put(0, *text)
	*text = larger
	return nil
}

// take is Budget.take, but an urgent call waits until there is room, or until its turn to pass the budget.
func (b *Body) take(size int) []byte {
	buffer := b.budget.take(size, b.limit)
	for buffer == nil && b.Urgent != nil && b.Urgent() {
		if b.coding {
			return b.budget.take(size, unlimited)
		}
		select {
		case b.budget.overdraft <- struct{}{}:
			overdraft := b.budget.overdraft
			b.limit, b.endTurn = unlimited, sync.OnceFunc(func() { <-overdraft })
			time.AfterFunc(longestTurn, b.endTurn)
		case <-time.After(lookAgain):
		}
		buffer = b.budget.take(size, b.limit)
	}
	return buffer
}

// roomFor makes room for a call of that size on the wire, which is negative if unknown.
func (b *Body) roomFor(size int64) error {
	return b.grow(&b.wire, int(min(max(size, 0), MaxBody+1))+1)
}

// appender writes to one of a Body's texts.
type appender struct {
	body *Body
	text *[]byte
}

func (a appender) Write(p []byte) (int, error) {
	if err := a.body.grow(a.text, len(p)); err != nil {
		return 0, err
	}
	*a.text = append(*a.text, p...)
	return len(p), nil
}

// ReadAll reads r, whose size is negative if unknown. With an error it returns what it has taken from r.
func (b *Body) ReadAll(r io.Reader, size int64) ([]byte, error) {
	err := b.roomFor(size)
	for err == nil {
		var n int
		n, err = r.Read(b.wire[len(b.wire):cap(b.wire)])
		if b.wire = b.wire[:len(b.wire)+n]; err == nil {
			err = b.grow(&b.wire, 1)
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a connection that broke
		err = nil
	}
	return b.wire, err
}

// Hold reads a request's body and returns it decompressed. Whatever the error, the
// request can still be sent as it came.
func (b *Body) Hold(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, io.ErrUnexpectedEOF
	}
	wire, err := b.ReadAll(req.Body, req.ContentLength)
	if err != nil {
		req.Body = readCloser{io.MultiReader(&guarded{b, net.Buffers{wire}}, req.Body), req.Body}
		return nil, err
	}
	b.attach(req, codex.Spliced{wire})
	return b.decode(req.Header, wire)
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
	b.sending.Store(true)
	req.ContentLength, req.TransferEncoding = 0, nil
	for _, piece := range pieces {
		req.ContentLength += int64(len(piece))
	}
	// GetBody lets the transport try a fresh connection when a pooled one has died.
	req.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(&guarded{b, net.Buffers(slices.Clone(pieces))}), nil
	}
	req.Body, _ = req.GetBody()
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
	g.body.sending.Store(len(g.rest) > 0)
	return n, err
}

type readCloser struct {
	io.Reader
	io.Closer
}
