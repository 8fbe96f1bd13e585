package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"jevctl/agent/codex"
)

// maxSockets is the number past which Codex is made to use HTTP. Each holds about a megabyte for compression.
const maxSockets = 128

// Session follows the text frames of one WebSocket. Its two sides are called from two goroutines.
type Session interface {
	// FromCodex sends a frame on, changed or not, or else returns one to answer Codex with.
	FromCodex(frame io.Reader, send Send) (answer []byte, err error)
	// FromUpstream returns the frame to give to Codex. It must not keep frame.
	FromUpstream(frame []byte) []byte
	// Close is the last call.
	Close(byCodex bool)
}

// Send writes one frame upstream: the pieces, and then rest unless it is nil.
type Send func(pieces codex.Spliced, rest io.Reader) error

// fallBack makes Codex use HTTP at once and for the rest of the thread. Any other
// refusal costs it seconds of retries, or fails the turn.
func fallBack(w http.ResponseWriter) { w.WriteHeader(http.StatusUpgradeRequired) }

// relay opens the upstream socket first, so that Codex sees upstream's own handshake headers.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, target *url.URL) {
	select {
	case p.sockets <- struct{}{}:
		defer func() { <-p.sockets }()
	default:
		fallBack(w)
		return
	}
	session := p.Interceptor.Open(r.Header)
	if session == nil {
		fallBack(w)
		return
	}
	upstream, handshake, err := websocket.Dial(r.Context(), target.String(), &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPClient: &http.Client{
			Transport:     p.upstream,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		HTTPHeader:      endToEnd(r.Header, http.Header{}),
		CompressionMode: websocket.CompressionContextTakeover,
	})
	if err != nil {
		if handshake != nil && handshake.StatusCode == http.StatusUnauthorized {
			w.WriteHeader(http.StatusUnauthorized) // Codex refreshes its login and keeps the transport
			return
		}
		fallBack(w)
		return
	}
	defer upstream.CloseNow() //nolint:errcheck // the socket is over either way
	endToEnd(handshake.Header, w.Header())
	local, err := websocket.Accept(w, r, nil) // compressing for loopback would only cost time
	if err != nil {
		return
	}
	defer local.CloseNow() //nolint:errcheck // likewise
	defer context.AfterFunc(r.Context(), func() { _ = local.CloseNow() })()
	pump(local, upstream, session)
}

// endToEnd copies the headers that do not belong to one hop's handshake.
func endToEnd(from, to http.Header) http.Header {
	for name, values := range from {
		if name != "Connection" && name != "Upgrade" && name != "Content-Length" && !strings.HasPrefix(name, "Sec-Websocket-") {
			to[name] = values
		}
	}
	return to
}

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
		carry(upstream, local, func(frame io.Reader) error {
			event, err := io.ReadAll(io.LimitReader(frame, maxEvent))
			switch {
			case err != nil:
				return err
			case len(event) == maxEvent:
				return write(local, websocket.MessageText, codex.Spliced{event}, frame)
			}
			return local.Write(context.Background(), websocket.MessageText, session.FromUpstream(event))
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
