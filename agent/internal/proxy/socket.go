package proxy

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/coder/websocket"
)

const (
	// Past either limit Codex falls back to HTTP, which has none.
	maxSockets = 256
	maxFrame   = 256 << 20
)

// Session follows the text frames of one WebSocket. Its two sides are called from two goroutines.
type Session interface {
	// FromCodex returns the frame to send upstream, or else one to answer Codex with. It may keep frame.
	FromCodex(frame []byte) (forward, answer []byte)
	// FromUpstream returns the frame to give to Codex, or nil. It must not keep frame.
	FromUpstream(frame []byte) []byte
	// Close is the last call.
	Close(byCodex bool)
}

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

func pump(local, upstream *websocket.Conn, session Session) {
	// A context that can end costs each frame a timer. Closing the sockets ends the reads.
	forever := context.Background()
	var byCodex bool
	var first sync.Once
	carry := func(from, to *websocket.Conn, filter func(frame []byte) ([]byte, error)) {
		from.SetReadLimit(maxFrame)
		var buffer bytes.Buffer
		for {
			kind, frame, err := read(forever, from, &buffer)
			if from == local || buffer.Cap() > bufferSize {
				buffer = bytes.Buffer{} // the session keeps Codex's frames, and a large buffer is not worth keeping
			}
			if err == nil && kind == websocket.MessageText {
				frame, err = filter(frame)
			}
			if err != nil {
				first.Do(func() { byCodex = from == local })
				hangUp(to, err)
				return
			}
			if frame != nil && to.Write(forever, kind, frame) != nil {
				first.Do(func() { byCodex = to == local })
				_ = from.CloseNow()
				return
			}
		}
	}
	var both sync.WaitGroup
	both.Go(func() {
		carry(upstream, local, func(frame []byte) ([]byte, error) { return session.FromUpstream(frame), nil })
	})
	carry(local, upstream, func(frame []byte) ([]byte, error) {
		forward, answer := session.FromCodex(frame)
		if answer != nil {
			return nil, local.Write(forever, websocket.MessageText, answer)
		}
		return forward, nil
	})
	both.Wait()
	session.Close(byCodex)
}

func read(ctx context.Context, from *websocket.Conn, buffer *bytes.Buffer) (websocket.MessageType, []byte, error) {
	kind, r, err := from.Reader(ctx)
	if err != nil {
		return 0, nil, err
	}
	buffer.Reset()
	_, err = buffer.ReadFrom(r)
	return kind, buffer.Bytes(), err
}

// hangUp ends a socket the way its counterpart ended.
func hangUp(conn *websocket.Conn, cause error) {
	if closed, ok := errors.AsType[websocket.CloseError](cause); ok {
		_ = conn.Close(closed.Code, closed.Reason)
	}
	_ = conn.CloseNow()
}
