// Package proxy carries Codex's requests to the upstream that Codex would have
// called itself, over HTTP and WebSocket. It decides nothing.
//
// Whatever an Interceptor does not change passes byte for byte. Streams are flushed
// as they arrive and have no deadline, and a cancellation reaches upstream.
package proxy

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"jevctl/agent/codex"
)

const responsesPath = "/responses"

// Interceptor takes the model calls. All other requests pass it by.
type Interceptor interface {
	// Post sends one call, already addressed to upstream.
	Post(req *http.Request, upstream http.RoundTripper) (*http.Response, error)
	// Open returns the session for a new WebSocket, or nil to make Codex use HTTP.
	Open(header http.Header) Session
}

// Options configure a Proxy.
type Options struct {
	// Token is the first element of each request's path.
	Token string
	// APIKeyURL and ChatGPTURL are the upstreams for each login.
	APIKeyURL, ChatGPTURL string
	// Residency says where a ChatGPT account's model calls must go. Its error, best a *Refusal, is shown to the user.
	Residency func(ctx context.Context, header http.Header, upstream http.RoundTripper) (codex.Residency, error)
	// Interceptor is nil in a bare forwarder.
	Interceptor Interceptor
	Log         *slog.Logger
}

// Proxy is an http.Handler for a loopback listener.
type Proxy struct {
	Options
	apiKey, chatGPT *url.URL
	upstream        *upstream
	loops           *loops
	buffers         bufferPool
	sockets         chan struct{}
}

// New reads the outbound proxy and CA variables from the environment.
func New(o Options) (*Proxy, error) {
	apiKey, err1 := url.Parse(o.APIKeyURL)
	chatGPT, err2 := url.Parse(o.ChatGPTURL)
	if err1 != nil || err2 != nil || apiKey.Host == "" || chatGPT.Host == "" {
		return nil, errors.New("the upstream in the install manifest is not a URL")
	}
	return &Proxy{
		Options: o, apiKey: apiKey, chatGPT: chatGPT,
		upstream: newUpstream(o.Log), loops: newLoops(), sockets: make(chan struct{}, maxSockets),
	}, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, err := p.admit(r)
	if err != nil {
		(&Refusal{Status: http.StatusForbidden, Problem: err.Error()}).write(w)
		return
	}
	if path == codex.HealthPath {
		if trouble := p.upstream.trouble.Load(); trouble != nil {
			w.Header().Set(codex.ProblemHeader, trouble.Problem)
			w.Header().Set(codex.NextStepHeader, trouble.Next)
		}
		w.WriteHeader(http.StatusNoContent)
		return
	}
	target, err := p.address(r, path)
	if err == nil && !codex.OpenAIHost(target.Hostname()) {
		looped, leave := p.loops.enter(r, path)
		defer leave()
		if looped {
			err = loopThrough(target.Host)
		}
	}
	intercepted := p.Interceptor != nil && path == responsesPath
	switch {
	case err != nil:
		p.refuse(w, r, err)
	case intercepted && isUpgrade(r):
		p.relay(w, r, target)
	case intercepted && r.Method == http.MethodPost:
		p.forward(w, r, target, roundTripper(func(req *http.Request) (*http.Response, error) { return p.Interceptor.Post(req, p.upstream) }))
	default:
		p.forward(w, r, target, p.upstream)
	}
}

func isUpgrade(r *http.Request) bool { return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") }

// refuse answers a request that cannot go upstream.
func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		refusal = &Refusal{Status: http.StatusBadRequest, Problem: err.Error(), Next: "run `jevctl service stop` and restart Codex to work without jevctl"}
	}
	renewsLogin := refusal.Status == http.StatusUnauthorized
	if !renewsLogin && r.Context().Err() == nil {
		p.upstream.trouble.Store(refusal)
	}
	if isUpgrade(r) && !renewsLogin {
		fallBack(w) // Codex shows an error's message only over HTTP
		return
	}
	refusal.write(w)
}

// admit returns the path under the base URL, still escaped. Any web page can reach
// loopback, by its address or through a DNS name of its own.
func (p *Proxy) admit(r *http.Request) (string, error) {
	host := (&url.URL{Host: r.Host}).Hostname()
	if host != "127.0.0.1" && host != "localhost" && host != "::1" {
		return "", errors.New("refused: the Host header names another machine")
	}
	if r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil {
		return "", errors.New("refused: the request comes from a browser")
	}
	token, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	path, under := strings.CutPrefix("/"+rest, codex.BackendPath)
	if subtle.ConstantTimeCompare([]byte(token), []byte(p.Token)) != 1 || !under || path != "" && path[0] != '/' {
		return "", errors.New("refused: openai_base_url has the wrong token; run `jevctl install --apply`, then restart Codex")
	}
	return path, nil
}

// address returns the URL that Codex would have called, and makes r the request that it would have sent there.
func (p *Proxy) address(r *http.Request, path string) (*url.URL, error) {
	target, query := *p.apiKey, r.URL.RawQuery
	if codex.LoginOf(r.Header) == codex.LoginChatGPT {
		target = *p.chatGPT
	}
	if codex.Resident(path) && codex.AccountID(r.Header) != "" {
		residency, err := p.Residency(r.Context(), r.Header, p.upstream)
		if err == nil {
			err = residency.Apply(&target, r.Header)
		}
		if err != nil {
			return nil, err
		}
	}
	base := strings.TrimSuffix(target.EscapedPath(), "/")
	switch {
	case !codex.TakesAPIVoice(&target):
	case path == "" && isUpgrade(r):
		base = codex.APIVoiceSocket(base, r.Header)
	case path == codex.VoiceCallPath && r.Method == http.MethodPost:
		path, query = codex.ConvertVoiceCall(r)
	}
	target.RawPath = base + path
	target.Path, _ = url.PathUnescape(target.RawPath) // both halves came out of a parsed URL
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	return &target, nil
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, target *url.URL, via http.RoundTripper) {
	// Otherwise the server closes the request's body at the first byte of the response,
	// and an upstream that answers early has its stream cut.
	_ = http.NewResponseController(w).EnableFullDuplex()
	reverse := httputil.ReverseProxy{
		Rewrite:       func(pr *httputil.ProxyRequest) { pr.Out.URL, pr.Out.Host = target, "" },
		Transport:     via,
		FlushInterval: -1,
		BufferPool:    &p.buffers,
		ErrorLog:      slog.NewLogLogger(p.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				p.Log.Warn("upstream is unreachable", "upstream", target.Host, "error", err)
			}
			(&Refusal{Status: http.StatusBadGateway, Problem: fmt.Sprintf("cannot reach %s: %v", target.Host, err)}).write(w)
		},
	}
	reverse.ServeHTTP(w, r)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

const bufferSize = 32 << 10

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	buffer, _ := b.pool.Get().(*[bufferSize]byte)
	if buffer == nil {
		buffer = new([bufferSize]byte)
	}
	return buffer[:]
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
