package jev

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

const (
	maxReply = 64 << 10
	// maxWait is the deadline for a caller that brings none.
	maxWait = time.Minute
	// After breakerFailures outages in a row, nothing is sent for breakerPause.
	breakerFailures = 3
	breakerPause    = 15 * time.Second
	// A connection is closed after idleLife, and is taken to be open for warmFor after its last use.
	idleLife = 5 * time.Minute
	warmFor  = 30 * time.Second
	// KeepWarm uses the connection this often, well within the idle limits of servers and home routers.
	keepWarmEvery = 2 * time.Minute
	keepWarmFor   = 2 * time.Hour
)

// Client is an Asker over one pooled connection. It never retries, follows no
// redirect, and ignores the environment's proxy variables.
type Client struct {
	key     func() (string, error)
	problem atomic.Value // the latest request's Failure
	// stopKeeping ends the latest KeepWarm.
	stopKeeping atomic.Pointer[context.CancelFunc]

	mu   sync.Mutex
	line *line
}

// line is the connection and its breaker. Another host, proxy or key starts afresh.
type line struct {
	base, proxy, key string

	transport atomic.Pointer[http.Transport]
	breaker   *gobreaker.CircuitBreaker[Response]
	usedAt    atomic.Pointer[time.Time]
}

// NewClient calls key for each request, so it must be quick.
func NewClient(key func() (string, error)) *Client { return &Client{key: key} }

// Ask implements Asker.
func (c *Client) Ask(ctx context.Context, r Request) (Response, error) {
	l, err := c.lineTo(r.Service)
	if err != nil {
		return Response{}, err
	}
	body, err := r.Encode()
	if err != nil {
		return Response{}, Rejected
	}
	response, err := l.breaker.Execute(func() (Response, error) {
		start := time.Now()
		var response Response
		reply, err := l.send(ctx, http.MethodPost, "/v1/systemone", body)
		if err == nil {
			response, err = r.Parse(reply)
		}
		response.Use.JevLatencyMS = record.Millis(time.Since(start))
		if failure := Reason(err); failure != Cancelled {
			c.problem.Store(failure)
		}
		return response, err
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		err = CircuitOpen
	}
	return response, err
}

// Warm opens the connection ahead of the first question, with a request that holds nothing of the user's.
func (c *Client) Warm(ctx context.Context, service config.Jev) {
	l, err := c.lineTo(service)
	if err != nil || l.breaker.State() != gobreaker.StateClosed {
		return
	}
	if used := l.usedAt.Load(); used == nil || time.Since(*used) > warmFor {
		_, _ = l.send(ctx, http.MethodGet, "/v1/models", nil)
	}
}

// KeepWarm is Warm, again and again, so that the first question after a pause need not wait for a
// new connection. It returns after two hours, when ctx ends, or when it is called again.
func (c *Client) KeepWarm(ctx context.Context, service config.Jev) {
	keeping, stop := context.WithTimeout(ctx, keepWarmFor)
	defer stop()
	if earlier := c.stopKeeping.Swap(&stop); earlier != nil {
		(*earlier)()
	}
	c.Warm(ctx, service)
	for pause(keeping, keepWarmEvery) {
		c.Warm(ctx, service)
	}
}

// Problem is why the latest request failed, or "".
func (c *Client) Problem() Failure {
	failure, _ := c.problem.Load().(Failure)
	return failure
}

func (c *Client) lineTo(service config.Jev) (*line, error) {
	key, err := c.key()
	if err != nil || key == "" {
		return nil, NoKey
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.line; l != nil {
		if l.base == service.BaseURL && l.proxy == service.Proxy && l.key == key {
			return l, nil
		}
		l.transport.Load().CloseIdleConnections()
	}
	c.line = newLine(service, key)
	return c.line, nil
}

func newLine(service config.Jev, key string) *line {
	transport := &http.Transport{
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: -1}).DialContext,
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    64, // only a gateway without HTTP/2 needs more than one
		IdleConnTimeout:        idleLife,
		MaxResponseHeaderBytes: maxReply,
		DisableCompression:     true,
	}
	if service.Proxy != "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(service.Proxy) }
	}
	l := &line{
		base: service.BaseURL, proxy: service.Proxy, key: key,
		breaker: gobreaker.NewCircuitBreaker[Response](gobreaker.Settings{
			Timeout:     breakerPause,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= breakerFailures },
			IsExcluded: func(err error) bool { // these say something of one request, and nothing of the service
				f := Reason(err)
				return f == Cancelled || f == Firewall || f == TooLarge || f == Refused || f == Rejected
			},
		}),
	}
	l.transport.Store(transport)
	return l
}

func (l *line) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	l.usedAt.Store(new(time.Now()))
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	var reused, dialed atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: func(_, _ string) { dialed.Store(true) },
		GotConn:      func(c httptrace.GotConnInfo) { reused.Store(c.Reused) },
	})
	transport := l.transport.Load()
	broken := func() Failure {
		if errors.Is(ctx.Err(), context.Canceled) {
			return Cancelled
		}
		// After a laptop's sleep a pooled connection is dead without a sign. A new one is kept:
		// where connecting takes most of the deadline, no question would ever get through.
		if reused.Load() && !dialed.Load() {
			// Closing idle connections is not enough, since HTTP/2 counts one as busy for a moment more.
			l.transport.CompareAndSwap(transport, transport.Clone())
			transport.CloseIdleConnections()
		}
		if ctx.Err() != nil {
			return Timeout
		}
		return Transport
	}
	base := strings.TrimSuffix(strings.TrimRight(l.base, "/"), "/v1")
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return nil, Transport
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + l.key},
		"Content-Type":  {"application/json"},
		"User-Agent":    {"jevctl"},
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, broken()
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	switch {
	case resp.StatusCode != http.StatusOK:
		return nil, refusal(resp, reply)
	case err != nil:
		return nil, broken()
	case len(reply) > maxReply:
		return nil, Oversized
	}
	return reply, nil
}

func refusal(resp *http.Response, body []byte) Failure {
	const statusOverloaded = 529
	switch code := resp.StatusCode; {
	case code >= 300 && code < 400:
		return Redirected
	case code == http.StatusForbidden && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		return Firewall // the service's firewall dislikes some shell commands; the key is fine
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return Unauthorized
	case code == http.StatusPaymentRequired:
		return NoCredit
	case code == http.StatusRequestEntityTooLarge, code == http.StatusBadRequest && bytes.Contains(body, []byte("max_tokens_exceeded")):
		return TooLarge
	case code == http.StatusTooManyRequests:
		return RateLimited
	case code == statusOverloaded:
		return Overloaded
	case code >= 400 && code < 500:
		return Rejected
	}
	return ServerError
}
