package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// post is one call over HTTP.
type post struct {
	*Gateway
	original *http.Request
	upstream http.RoundTripper
	// memory holds the bodies that may yet be sent, until output begins.
	memory *proxy.Body
}

// Post implements proxy.Interceptor.
func (g *Gateway) Post(req *http.Request, upstream http.RoundTripper) (resp *http.Response, err error) {
	g.enter() // so that a call which is being decided counts as running
	defer g.leave()
	r := g.newRequest(codex.Announced(req.Header), "http")
	reviewed := r.call.Kind == codex.KindGuardian && g.reviews(r.settings)
	r.blocking = r.blocking || reviewed
	p := post{g, req, upstream, g.memoryFor(r)}
	defer func() {
		if resp == nil {
			p.memory.Release()
		} else {
			resp.Body = closing{resp.Body, resp.Body, p.memory.Release}
		}
	}()
	if !r.blocking {
		return p.send(g.start(p.decideBeside(r)), req)
	}
	body, err := p.memory.Hold(req)
	if r = g.read(r, body, err); reviewed && r.unread == "" {
		p.memory.Disown() // a review may outlive the call
		return p.review(r)
	}
	return p.route(r)
}

// decideBeside scores a copy of the body while the call streams upstream.
func (p post) decideBeside(r request) func() (request, *decision) {
	if !r.settings.Enabled && r.call.Asked.Model != "" { // the header says all that the record needs
		d := p.decide(r)
		return func() (request, *decision) { return r, d }
	}
	var read request
	var d *decision
	done := make(chan struct{})
	giveUp := p.budget.Tee(p.original, func(body []byte, err error) {
		defer close(done)
		read = p.read(r, body, err)
		d, read = p.decide(read), read.withoutBody()
	})
	return func() (request, *decision) {
		giveUp() // upstream can answer, and never read on
		<-done
		return read, d
	}
}

// review lets the reviewer answer in Guardian's place.
func (p post) review(r request) (*http.Response, error) {
	var verdict string
	var after func(*codex.Reply, time.Duration)
	p.safely(func() { verdict, after = p.Reviewer.Review(p.original.Context(), r.call) })
	if verdict != "" {
		stream := codex.MessageStream(verdict)
		return &http.Response{
			StatusCode: http.StatusOK, Request: p.original, Header: http.Header{"Content-Type": {"text/event-stream"}},
			ContentLength: int64(len(stream)), Body: io.NopCloser(bytes.NewReader(stream)),
		}, nil
	}
	a := p.startDecided(r, p.decide(r), change{})
	a.after, a.reply.KeepOutput = after, true
	return p.send(a, p.original)
}

// route sends the call on the decision's pair, and then the original if that is needed.
func (p post) route(r request) (*http.Response, error) {
	d := p.decide(r)
	pair := d.pair()
	if pair == (codex.Pair{}) {
		return p.sendOriginal(r, d)
	}
	var changed *http.Request
	var err error
	p.safely(func() { changed, err = p.memory.Replace(p.original, r.call.Splice(pair)) })
	switch {
	case errors.Is(err, proxy.ErrMemoryFull):
		return p.sendOriginal(r, d.withdrawn(router.ReasonMemoryFull))
	case changed == nil:
		return p.sendOriginal(r, d.withdrawn(router.ReasonPanic))
	}
	codex.SpliceHeader(changed.Header, pair.Model)
	a := p.startDecided(r, d, change{pair: pair})
	resp, err := p.send(a, changed)
	if err != nil {
		return nil, err
	}
	resend := func() (*http.Response, error) {
		again := d.request
		again.began = time.Now()
		return p.sendOriginal(again, d.withdrawn(router.ReasonRejected))
	}
	if a.needsOriginal() {
		_ = resp.Body.Close()
		return resend()
	}
	resp.Body = &retryBody{ReadCloser: resp.Body, resend: resend}
	return resp, nil
}

func (p post) sendOriginal(r request, d *decision) (*http.Response, error) {
	return p.send(p.startDecided(r, d, change{}), p.original)
}

// send forwards a request, and follows its reply to the end. The call's body must not be read after this.
func (p post) send(a *attempt, req *http.Request) (*http.Response, error) {
	p.memory.DropDecompressed()
	abandon := func(otherwise record.Status) {
		if req.Context().Err() != nil {
			otherwise = record.StatusCancelled
		}
		a.finish(otherwise)
	}
	resp, err := p.upstream.RoundTrip(req)
	if err != nil {
		abandon(record.StatusUnreachable)
		return nil, err
	}
	a.reply.ObserveHeader(resp.StatusCode, resp.Header)
	failed, changed := a.reply.End != "", a.change != (change{})
	if changed {
		a.reroute.HideInHeader(resp.Header)
		resp.Header.Del("Content-Length") // an event may change too
		resp.ContentLength = -1
	}
	readable := (changed || !failed) && proxy.Decompress(resp)
	body := closing{Reader: resp.Body, Closer: resp.Body, then: func() { abandon(record.StatusCut) }}
	switch {
	case readable && failed:
		const maxError = 64 << 10
		head, _ := io.ReadAll(io.LimitReader(resp.Body, maxError)) // a failed read fails again for Codex
		a.reply.ObserveError(head)
		body.Reader = io.MultiReader(bytes.NewReader(head), resp.Body)
	case readable:
		release := sync.OnceFunc(p.memory.ReleaseIfSent)
		body.Reader = proxy.Events(resp.Body, func(event []byte) []byte {
			if event = a.observe(event); a.reply.Began { // nothing is sent again now, and a reply can stream for minutes
				release()
			}
			return event
		})
	}
	if failed {
		a.finish(record.StatusFailed)
	}
	resp.Body = body
	return resp, nil
}

// closing is a body with something to do once it is closed.
type closing struct {
	io.Reader
	io.Closer
	then func()
}

func (c closing) Close() error {
	defer c.then()
	return c.Closer.Close()
}

// retryBody is a stream that goes on with the original call's, if the refusal comes as an event.
type retryBody struct {
	io.ReadCloser
	resend func() (*http.Response, error)
}

func (b *retryBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !errors.Is(err, proxy.ErrDropped) {
		return n, err
	}
	_ = b.Close()
	resp, err := b.resend() //nolint:bodyclose // it becomes this body
	if err != nil {
		return 0, err
	}
	b.ReadCloser = resp.Body
	if resp.StatusCode != http.StatusOK {
		// The status line has gone out. Cut the stream, and Codex's retry gets upstream's own error.
		return 0, io.ErrUnexpectedEOF
	}
	return b.ReadCloser.Read(p)
}
