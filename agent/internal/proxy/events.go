package proxy

import (
	"bytes"
	"errors"
	"io"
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

	event    []byte // as much of the next event as has come
	enormous bool   // the start of that event has gone out unwatched
	ready    bytes.Buffer
}

func (e *events) Read(p []byte) (int, error) {
	for e.ready.Len() == 0 {
		if e.err != nil {
			return 0, e.err
		}
		var n int
		n, e.err = e.stream.Read(p)
		for line := range bytes.Lines(p[:n]) {
			e.event = append(e.event, line...)
			if whole := bytes.HasSuffix(e.event, []byte("\n\n")) || bytes.HasSuffix(e.event, []byte("\n\r\n")); whole && !e.dispatch() {
				e.event, e.err = nil, ErrDropped
				break
			}
		}
		if e.err != nil {
			e.ready.Write(e.event)
		} else if out := len(e.event) - len("\n\r"); out > maxEvent || e.enormous && out > 0 { // the rest may begin the event's end
			e.ready.Write(e.event[:out])
			e.event, e.enormous = bytes.Clone(e.event[out:]), true
		}
	}
	return e.ready.Read(p)
}

// dispatch passes on a whole event, and reports whether the stream goes on.
func (e *events) dispatch() bool {
	var data []byte
	var at, end int
	for line := range bytes.Lines(e.event) {
		if value, ok := bytes.CutPrefix(bytes.TrimRight(line, "\r\n"), []byte("data:")); ok && !e.enormous {
			data, end = bytes.TrimLeft(value, " "), at+len("data:")+len(value)
		}
		at += len(line)
	}
	before, after := e.event[:end-len(data)], e.event[end:]
	if len(data) > 0 {
		if data = e.watch(data); data == nil {
			return false
		}
	}
	e.ready.Write(before)
	e.ready.Write(data)
	e.ready.Write(after)
	e.event, e.enormous = e.event[:0], false
	return true
}
