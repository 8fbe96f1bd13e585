package proxy

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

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
