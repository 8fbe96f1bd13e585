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
	t := &tee{source: req.Body, header: req.Header, memory: b.SpareBody(), done: done}
	if err := t.memory.roomFor(req.ContentLength); err != nil || req.Body == nil {
		t.end(cmp.Or(err, io.ErrUnexpectedEOF))
	} else {
		req.Body = t
	}
	return t.giveUp
}

type tee struct {
	source io.ReadCloser
	header http.Header
	done   func([]byte, error)

	mu     sync.Mutex // the transport may close a body that it is still reading
	memory *Body      // nil once the copy has ended
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.memory != nil {
		if _, full := (appender{t.memory, &t.memory.wire}).Write(p[:n]); full != nil || errors.Is(err, io.EOF) {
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
	if t.memory != nil {
		t.end(io.ErrUnexpectedEOF)
	}
}

func (t *tee) end(err error) {
	memory := t.memory
	t.memory = nil
	go func() {
		defer memory.Release()
		if err != nil {
			t.done(nil, err)
		} else {
			t.done(memory.decode(t.header, memory.wire))
		}
	}()
}
