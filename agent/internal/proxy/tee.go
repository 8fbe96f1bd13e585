package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
)

// Tee lets a request's body stream upstream, and then calls done with a decompressed
// copy, on a goroutine of its own. giveUp makes that happen now, if need be with an error.
func (b *Body) Tee(req *http.Request, done func(body []byte, err error)) (giveUp func()) {
	room, err := b.roomFor(req.ContentLength)
	if req.Body == nil {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		go done(nil, err)
		return func() {}
	}
	t := &tee{source: req.Body, copy: buffer{b, room}, done: func(body []byte, err error) {
		if err == nil {
			body, err = b.decode(req.Header, body)
		}
		done(body, err)
	}}
	req.Body = t
	return t.giveUp
}

type tee struct {
	source io.ReadCloser

	mu   sync.Mutex // the transport may close a body that it is still reading
	copy buffer
	done func([]byte, error)
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done != nil {
		if _, full := t.copy.Write(p[:n]); full != nil || errors.Is(err, io.EOF) {
			t.end(full)
		}
	}
	return n, err
}

func (t *tee) Close() error {
	t.giveUp()
	return t.source.Close()
}

func (t *tee) giveUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end(io.ErrUnexpectedEOF)
}

func (t *tee) end(err error) {
	if t.done != nil {
		go t.done(t.copy.text, err)
		t.done, t.copy = nil, buffer{}
	}
}
