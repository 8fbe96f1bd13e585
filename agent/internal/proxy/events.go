package proxy

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// maxEvent is the size past which an event is passed on without being looked at.
const maxEvent = 16 << 20

// ErrDropped ends a stream whose watcher dropped an event.
var ErrDropped = errors.New("an event was dropped")

// Events passes on a stream of server-sent events, each as soon as it is whole.
// watch gets each event's data and returns the data to send: the same slice, another,
// or nil to drop the event and the rest of the stream. It must not keep the slice.
func Events(stream io.Reader, watch func(data []byte) []byte) io.Reader {
	return &events{stream: stream, watch: watch}
}

type events struct {
	stream io.Reader
	watch  func([]byte) []byte
	err    error

	// text[sent:ready] may go out. The event after it is incomplete: its current line
	// starts at line, and has no newline before searched.
	text                        []byte
	sent, ready, line, searched int
	data, dataEnd               int  // the event's data, if dataEnd is not 0
	enormous                    bool // the start of this event has gone out unwatched
}

func (e *events) Read(p []byte) (int, error) {
	for e.sent == e.ready {
		if e.err != nil {
			return 0, e.err
		}
		e.discardSent()
		var n int
		n, e.err = e.stream.Read(p)
		e.text = append(e.text, p[:n]...)
		if !e.split() {
			e.text, e.err = e.text[:e.ready], ErrDropped
		}
		if tooLong := len(e.text)-e.ready > maxEvent; tooLong || e.enormous || e.err != nil {
			e.ready, e.dataEnd, e.enormous = len(e.text), 0, e.enormous || tooLong
		}
	}
	n := copy(p, e.text[e.sent:e.ready])
	e.sent += n
	return n, nil
}

func (e *events) discardSent() {
	n := e.ready
	if n == 0 {
		return
	}
	e.text = e.text[:copy(e.text, e.text[n:])]
	e.sent, e.ready, e.line, e.searched = 0, 0, e.line-n, e.searched-n
	if e.dataEnd > 0 {
		e.data, e.dataEnd = e.data-n, e.dataEnd-n
	}
}

// split advances ready over each whole event, and reports whether the stream goes on.
func (e *events) split() bool {
	for {
		n := bytes.IndexByte(e.text[e.searched:], '\n')
		if n < 0 {
			e.searched = len(e.text)
			return true
		}
		start, end := e.line, e.searched+n
		e.line, e.searched = end+1, end+1
		if start < 0 { // the line began in text that has gone out
			continue
		}
		if end > start && e.text[end-1] == '\r' {
			end--
		}
		if bytes.HasPrefix(e.text[start:end], []byte("data:")) && !e.enormous {
			e.data, e.dataEnd = end-len(bytes.TrimLeft(e.text[start+len("data:"):end], " ")), end
		}
		if end == start && !e.dispatch() {
			return false
		}
	}
}

func (e *events) dispatch() bool {
	if e.dataEnd > e.data {
		data := e.text[e.data:e.dataEnd]
		changed := e.watch(data)
		if changed == nil {
			return false
		}
		if len(changed) != len(data) || &changed[0] != &data[0] {
			e.text = slices.Concat(e.text[:e.data], changed, e.text[e.dataEnd:])
			e.line += len(changed) - len(data)
			e.searched = e.line
		}
	}
	e.ready, e.data, e.dataEnd, e.enormous = e.line, 0, 0, false
	return true
}
