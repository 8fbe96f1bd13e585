package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/coder/websocket"

	"jevctl/agent/codex"
)

// pump carries frames both ways until either socket ends. The reads and writes have no
// context that can end, which would cost each frame a timer: closing the sockets ends them.
func pump(local, upstream *websocket.Conn, session Session) {
	var byCodex bool
	var first sync.Once
	carry := func(from, to *websocket.Conn, text func(frame io.Reader) error) {
		defer from.CloseNow() //nolint:errcheck // the socket is over either way
		defer to.CloseNow()   //nolint:errcheck // likewise
		readErr := eachFrame(from, func(kind websocket.MessageType, frame io.Reader) error {
			if kind != websocket.MessageText {
				return write(to, kind, nil, frame)
			}
			return text(frame)
		})
		first.Do(func() { byCodex = (readErr != nil) == (from == local) })
		if closed, ok := errors.AsType[websocket.CloseError](readErr); ok {
			_ = to.Close(closed.Code, closed.Reason) // as its counterpart ended
		}
	}

	var upstreamsSide sync.WaitGroup
	defer func() { // also after a panic, since the session holds memory
		upstreamsSide.Wait()
		session.Close(byCodex)
	}()
	upstreamsSide.Go(func() {
		var event bytes.Buffer
		limited := new(io.LimitedReader)
		carry(upstream, local, func(frame io.Reader) error {
			defer func() {
				if event.Reset(); event.Cap() > bufferSize {
					event = bytes.Buffer{} // a large buffer is not worth keeping
				}
			}()
			*limited = io.LimitedReader{R: frame, N: maxEvent}
			if _, err := event.ReadFrom(limited); err != nil {
				return err
			}
			if limited.N == 0 {
				return write(local, websocket.MessageText, codex.Spliced{event.Bytes()}, frame)
			}
			return local.Write(context.Background(), websocket.MessageText, session.FromUpstream(event.Bytes()))
		})
	})
	send := func(pieces codex.Spliced, rest io.Reader) error {
		return write(upstream, websocket.MessageText, pieces, rest)
	}
	carry(local, upstream, func(frame io.Reader) error {
		answer, err := session.FromCodex(frame, send)
		if answer == nil || err != nil {
			return err
		}
		return local.Write(context.Background(), websocket.MessageText, answer)
	})
}

// eachFrame runs until reading fails, and returns why, or until handle fails to pass a frame on, and returns nil.
func eachFrame(from *websocket.Conn, handle func(websocket.MessageType, io.Reader) error) error {
	from.SetReadLimit(-1) // what is too large to hold is streamed
	frame := new(frameReader)
	for {
		kind, r, err := from.Reader(context.Background())
		if err != nil {
			return err
		}
		if frame.Reader = r; handle(kind, frame) != nil {
			return frame.failure
		}
	}
}

// frameReader remembers a failure to read, which tells it from a failure to write.
type frameReader struct {
	io.Reader
	failure error
}

func (f *frameReader) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is a connection that broke
		f.failure = err
	}
	return n, err
}

// write sends one message. After an error it stays unfinished, so that no one acts on a part of it.
func write(to *websocket.Conn, kind websocket.MessageType, pieces codex.Spliced, rest io.Reader) error {
	if len(pieces) == 1 && rest == nil {
		return to.Write(context.Background(), kind, pieces[0])
	}
	message, err := to.Writer(context.Background(), kind)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(message, bufferSize) // or each small piece would be a fragment
	for _, piece := range pieces {
		_, _ = w.Write(piece) // Flush reports it
	}
	if rest != nil {
		if _, err := w.ReadFrom(rest); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return message.Close()
}
