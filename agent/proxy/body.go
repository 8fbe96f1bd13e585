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

type readCloser struct {
	io.Reader
	io.Closer
}

// Hold reads a request's body and returns it decompressed. Whatever the error, the
// request can still be sent as it came.
func Hold(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, io.ErrUnexpectedEOF
	}
	if req.ContentLength > MaxBody {
		return nil, ErrTooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(req.ContentLength, 0)+bytes.MinRead))
	_, err := buffer.ReadFrom(io.LimitReader(req.Body, MaxBody+1))
	if err == nil && buffer.Len() > MaxBody {
		err = ErrTooLarge
	}
	if err != nil {
		req.Body = readCloser{io.MultiReader(buffer, req.Body), req.Body}
		return nil, err
	}
	setBody(req, codex.Spliced{buffer.Bytes()})
	return decode(req.Header, buffer.Bytes())
}

// WithBody returns a copy of req with another body, compressed as the original was.
func WithBody(req *http.Request, body codex.Spliced) (*http.Request, error) {
	body, err := encode(req.Header, body)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	setBody(req, body)
	return req, nil
}

func setBody(req *http.Request, pieces codex.Spliced) {
	req.ContentLength, req.TransferEncoding = 0, nil
	for _, piece := range pieces {
		req.ContentLength += int64(len(piece))
	}
	// GetBody lets the transport try a fresh connection when a pooled one has died.
	req.GetBody = func() (io.ReadCloser, error) {
		return io.NopCloser(new(net.Buffers(slices.Clone(pieces)))), nil
	}
	req.Body, _ = req.GetBody()
}

// Tee lets a request's body stream upstream, and then calls done with a decompressed
// copy, on a goroutine of its own.
func Tee(req *http.Request, done func(body []byte, err error)) {
	switch {
	case req.Body == nil:
		go done(nil, io.ErrUnexpectedEOF)
	case req.ContentLength > MaxBody:
		go done(nil, ErrTooLarge)
	default:
		req.Body = &tee{body: req.Body, header: req.Header, size: req.ContentLength, done: done}
	}
}

type tee struct {
	body   io.ReadCloser
	header http.Header
	size   int64

	mu   sync.Mutex // the transport may close a body that it is still reading
	copy []byte
	done func([]byte, error)
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done == nil {
		return n, err
	}
	t.copy = append(slices.Grow(t.copy, max(int(t.size)-len(t.copy), 0)), p[:n]...)
	switch {
	case len(t.copy) > MaxBody:
		t.end(ErrTooLarge)
	case errors.Is(err, io.EOF):
		t.end(nil)
	}
	return n, err
}

func (t *tee) Close() error {
	t.mu.Lock()
	t.end(io.ErrUnexpectedEOF)
	t.mu.Unlock()
	return t.body.Close()
}

func (t *tee) end(err error) {
	done, body := t.done, t.copy
	if t.done, t.copy = nil, nil; done == nil {
		return
	}
	go func() {
		if err == nil {
			body, err = decode(t.header, body)
		}
		done(body, err)
	}()
}
