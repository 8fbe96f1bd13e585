package proxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"
)

// Tee lets a request's body stream upstream, and then lends done a decompressed copy
// in spare memory, on a goroutine of its own. giveUp makes that happen now, if need be with an error.
func (b *Budget) Tee(req *http.Request, done func(body []byte, err error)) (giveUp func()) {
	memory := b.SpareBody()
	t := &tee{source: req.Body, copy: buffer{body: memory}, done: func(body []byte, err error) {
		defer memory.Release()
		if err == nil {
			body, err = memory.decode(req.Header, body)
		}
		done(body, err)
	}}
	var err error
	if t.copy.text, err = memory.roomFor(req.ContentLength); err != nil || req.Body == nil {
		t.end(cmp.Or(err, io.ErrUnexpectedEOF))
		return func() {}
	}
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
