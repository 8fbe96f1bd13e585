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

// post is one call over HTTP, and then the body of its response.
type post struct {
	*Gateway
	original *http.Request
	upstream http.RoundTripper
	// memory holds the bodies that may yet be sent.
	memory *proxy.Body

	// latest is the last attempt, source is upstream's answer to it, and Codex gets that through reply.
	latest *attempt
	source io.ReadCloser
	reply  io.Reader
}

// Post implements proxy.Interceptor.
func (g *Gateway) Post(req *http.Request, upstream http.RoundTripper) (resp *http.Response, err error) {
	g.open.Add(1)
	defer g.open.Add(-1)
	r := g.newRequest(codex.Announced(req.Header), "http")
	reviewed := r.call.Kind == codex.KindGuardian && g.reviews(r.settings)
	r.blocking = r.blocking || reviewed
	p := &post{Gateway: g, original: req, upstream: upstream, memory: g.memoryFor(req.Context(), r)}
	defer func() {
		if resp == nil || resp.Body != p {
			p.memory.Release()
		}
	}()
	switch {
	case !r.settings.Enabled && r.call.Asked.Model != "": // the header says all that the record needs
		return p.route(r)
	case !r.blocking:
		return p.shadow(r)
	}
	body, err := p.memory.Hold(req)
	if r = g.read(r, body, err); reviewed && r.unread == "" {
		return p.review(r)
	}
	return p.route(r)
}

// shadow streams the call upstream and scores a copy. So the call waits for no
// decompressing or reading, and holds no memory while upstream thinks.
func (p *post) shadow(r request) (*http.Response, error) {
	decided := make(chan *decision, 1)
	giveUp := p.budget.Tee(p.original, func(body []byte, err error) { decided <- p.decide(p.read(r, body, err)) })
	a := p.start(r.call, &decision{request: r}, change{})
	a.lateDecision = func() *decision {
		giveUp() // upstream can answer, and never read on
		return <-decided
	}
	return p.send(a, p.original)
}

// review lets the reviewer answer in Guardian's place.
func (p *post) review(r request) (*http.Response, error) {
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
	a := p.start(r.call, p.decide(r), change{})
	a.after, a.reply.KeepOutput = after, true
	return p.send(a, p.original)
}

// route sends the call on the decision's pair, if it has one and the body can be made.
func (p *post) route(r request) (*http.Response, error) {
	d := p.decide(r)
	if pair := d.pair(); pair != (codex.Pair{}) {
		var changed *http.Request
		var err error
		p.safely(func() { changed, err = p.memory.Replace(p.original, r.call.Splice(pair)) })
		switch {
		case changed != nil:
			codex.SpliceHeader(changed.Header, pair.Model)
			return p.send(p.start(r.call, d, change{pair: pair}), changed)
		case errors.Is(err, proxy.ErrMemoryFull):
			d = d.withdrawn(router.ReasonMemoryFull)
		default:
			d = d.withdrawn(router.ReasonPanic)
		}
	}
	return p.send(p.start(r.call, d, change{}), p.original)
}

// send forwards a request, and follows its reply to the end. The call's body must not be read after this.
func (p *post) send(a *attempt, req *http.Request) (*http.Response, error) {
	p.memory.DropDecompressed()
	p.latest = a
	resp, err := p.upstream.RoundTrip(req)
	if err != nil {
		p.abandon(record.StatusUnreachable)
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
	p.source, p.reply, resp.Body = resp.Body, resp.Body, p
	switch {
	case readable && failed:
		const maxError = 64 << 10
		head, _ := io.ReadAll(io.LimitReader(p.source, maxError)) // a failed read fails again for Codex
		a.reply.ObserveError(head)
		p.reply = io.MultiReader(bytes.NewReader(head), p.source)
	case readable:
		release := sync.OnceFunc(p.memory.ReleaseIfSent)
		p.reply = proxy.Events(p.source, func(event []byte) []byte {
			if event = a.observe(event); a.reply.Began || !a.undoable { // nothing is sent again now, and a reply can stream for minutes
				release()
			}
			return event
		})
	}
	if failed {
		a.finish(record.StatusFailed)
	}
	if a.needsOriginal() {
		return p.resend()
	}
	return resp, nil
}

// resend follows an attempt that needsOriginal.
func (p *post) resend() (*http.Response, error) {
	_ = p.source.Close()
	d := p.latest.decision.withdrawn(router.ReasonRejected)
	d.request.began, d.route = time.Now(), d.route.Again() // the rejected attempt has paid for the answer
	return p.send(p.start(d.request.call, d, change{}), p.original)
}

// Read goes on with the original call's stream, if the refusal of our change comes as an event.
func (p *post) Read(b []byte) (int, error) {
	n, err := p.reply.Read(b)
	if !errors.Is(err, proxy.ErrDropped) {
		return n, err
	}
	resp, err := p.resend() //nolint:bodyclose // its body is p
	if err != nil {
		return 0, err
	}
	if resp.StatusCode != http.StatusOK {
		// The status line has gone out. Cut the stream, and Codex's retry gets upstream's own error.
		return 0, io.ErrUnexpectedEOF
	}
	return p.reply.Read(b)
}

func (p *post) Close() error {
	defer p.memory.Release()
	defer p.abandon(record.StatusCut)
	return p.source.Close()
}

// abandon finishes the latest attempt if it still runs: as cancelled if Codex has hung up.
func (p *post) abandon(otherwise record.Status) {
	if p.original.Context().Err() != nil {
		otherwise = record.StatusCancelled
	}
	p.latest.finish(otherwise)
}
