package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// Post implements proxy.Interceptor.
func (g *Gateway) Post(req *http.Request, upstream http.RoundTripper) (resp *http.Response, err error) {
	g.enter() // so that a call which is being decided counts as running
	defer g.leave()
	r := g.newRequest(codex.Announced(req.Header), "http")
	reviewed := r.call.Kind == codex.KindGuardian && g.reviews(r.settings)
	r.blocking = r.blocking || reviewed
	memory := g.memoryFor(r)
	defer func() {
		if resp == nil {
			memory.Release()
		} else {
			resp.Body = closing{resp.Body, resp.Body, memory.Release}
		}
	}()
	if !r.blocking {
		return g.start(g.decideBeside(r, req, memory)).send(req, upstream)
	}
	body, err := memory.Hold(req)
	if r = g.read(r, body, err); reviewed && r.unread == "" {
		memory.Disown() // a review may outlive the call
		return g.postReview(r, req, upstream)
	}
	return g.postDecided(r, req, memory, upstream)
}

// decideBeside scores a copy of the body while the call streams upstream.
func (g *Gateway) decideBeside(r request, req *http.Request, memory *proxy.Body) func() (request, *decision) {
	if !r.settings.Enabled && r.call.Asked.Model != "" { // the header says all that the record needs
		d := g.decide(r)
		return func() (request, *decision) { return r, d }
	}
	var read request
	var d *decision
	done := make(chan struct{})
	giveUp := memory.Tee(req, func(body []byte, err error) {
		defer close(done)
		read = g.read(r, body, err)
		d, read = g.decide(read), read.withoutBody()
	})
	return func() (request, *decision) {
		giveUp() // upstream can answer, and never read on
		<-done
		return read, d
	}
}

// postReview lets the reviewer answer in Guardian's place.
func (g *Gateway) postReview(r request, req *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	var verdict string
	var after func(*codex.Reply, time.Duration)
	g.safely(func() { verdict, after = g.Reviewer.Review(req.Context(), r.call) })
	if verdict != "" {
		stream := codex.MessageStream(verdict)
		return &http.Response{
			StatusCode: http.StatusOK, Request: req, Header: http.Header{"Content-Type": {"text/event-stream"}},
			ContentLength: int64(len(stream)), Body: io.NopCloser(bytes.NewReader(stream)),
		}, nil
	}
	a := g.startDecided(r, g.decide(r), change{})
	a.after, a.reply.KeepOutput = after, true
	return a.send(req, upstream)
}

// postDecided sends the call on the decision's pair, and then the original if that is needed.
func (g *Gateway) postDecided(r request, req *http.Request, memory *proxy.Body, upstream http.RoundTripper) (*http.Response, error) {
	sendOriginal := func(d *decision) (*http.Response, error) { return g.startDecided(r, d, change{}).send(req, upstream) }
	d := g.decide(r)
	pair := d.pair()
	if pair == (codex.Pair{}) {
		return sendOriginal(d)
	}
	var changed *http.Request
	var err error
	g.safely(func() { changed, err = memory.Replace(req, r.call.Splice(pair)) })
	switch {
	case errors.Is(err, proxy.ErrMemoryFull):
		return sendOriginal(d.withdrawn(router.ReasonMemoryFull))
	case changed == nil:
		return sendOriginal(d.withdrawn(router.ReasonPanic))
	}
	codex.SpliceHeader(changed.Header, pair.Model)
	a := g.startDecided(r, d, change{pair: pair})
	resp, err := a.send(changed, upstream)
	if err != nil {
		return nil, err
	}
	resend := func() (*http.Response, error) {
		r.began = time.Now()
		return sendOriginal(d.withdrawn(router.ReasonRejected))
	}
	if a.needsOriginal() {
		_ = resp.Body.Close()
		return resend()
	}
	resp.Body = &retryBody{ReadCloser: resp.Body, resend: resend}
	return resp, nil
}

// send forwards a request, and follows its reply to the end.
func (a *attempt) send(req *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	abandon := func(otherwise record.Status) {
		if req.Context().Err() != nil {
			otherwise = record.StatusCancelled
		}
		a.finish(otherwise)
	}
	resp, err := upstream.RoundTrip(req)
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
		body.Reader = proxy.Events(resp.Body, a.observe)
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
