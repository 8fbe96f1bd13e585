package control

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/util/hint"
)

const (
	statusPath  = "/jevctl/status"
	nonceHeader = "Jevctl-Nonce"
	proofHeader = "Jevctl-Proof"
	portTimeout = 3 * time.Second

	heartbeatPause = 2 * time.Second
)

// ErrPortTaken means that what listens on the proxy's port could not prove that it is jevctl.
var ErrPortTaken = errors.New("another program holds jevctl's port")

// Port asks for the status over the proxy's own port. That reaches whoever really
// gets Codex's calls, and an agent whose home has no room for a socket. Each side
// proves that it knows the token of Codex's URL, and neither sends it.
type Port struct{ Address, Token string }

func (p Port) proof(side, nonce string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(p.Token))
	fmt.Fprintf(mac, "%s %s %q %s", side, p.Address, nonce, body)
	return hex.EncodeToString(mac.Sum(nil))
}

func (p Port) proven(header http.Header, side, nonce string, body []byte) bool {
	return hmac.Equal([]byte(header.Get(proofHeader)), []byte(p.proof(side, nonce, body)))
}

// Handler answers [Port.Status] with status, and leaves every other request to next.
func (p Port) Handler(status Handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != statusPath {
			next.ServeHTTP(w, r)
			return
		}
		nonce := r.Header.Get(nonceHeader)
		if !p.proven(r.Header, "request", nonce, nil) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		value, _ := status(r.Context(), nil) // a status carries its problems inside
		body, _ := json.Marshal(value)
		w.Header().Set(proofHeader, p.proof("reply", nonce, body))
		_, _ = w.Write(body)
	})
}

// Status returns ErrNotRunning if nothing listens, and ErrPortTaken if something else does.
func (p Port) Status(ctx context.Context) (status Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
	nonce := rand.Text()
	header, body, err := p.get(ctx, http.Header{nonceHeader: {nonce}, proofHeader: {p.proof("request", nonce, nil)}})
	switch {
	case errors.Is(err, ErrNotRunning):
		return status, err
	case err != nil || !p.proven(header, "reply", nonce, body):
		return status, hint.With(fmt.Errorf("%w, %s", ErrPortTaken, p.Address),
			"end that program, or move to a free port with `jevctl install --apply` and restart Codex")
	}
	return status, json.Unmarshal(body, &status)
}

// Heartbeat calls alive each time that the port serves a request, which gives the agent no
// other work, until ctx ends. It waits for an answer however long that takes, so a
// slow agent is told from a frozen one.
func (p Port) Heartbeat(ctx context.Context, alive func()) {
	for ctx.Err() == nil {
		if _, _, err := p.get(ctx, http.Header{}); err == nil {
			alive()
		}
		select {
		case <-ctx.Done():
		case <-time.After(heartbeatPause):
		}
	}
}

func (p Port) get(ctx context.Context, header http.Header) (http.Header, []byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Address)
	if err != nil {
		return nil, nil, notRunning(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Host: p.Address, Path: statusPath}, Header: header, Close: true}
	if err := request.Write(conn); err != nil {
		return nil, nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxLine)), request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Header, body, err
}
