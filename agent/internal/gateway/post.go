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
func (g *Gateway) Post(req *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	req.Header.Set("Accept-Encoding", "identity") // usage is read from the stream
	x, memory := g.begin(req.Header, "http"), new(proxy.Body)
	// A reviewer or a watcher may keep the call for longer than its response lasts.
	kept := x.call.Kind == codex.KindGuardian || g.Watch != nil
	resp, err := x.post(req, memory, upstream)
	if err == nil && !kept {
		source := resp.Body
		resp.Body = &body{Reader: source, close: func() error {
			defer memory.Release()
			return source.Close()
		}}
	}
	return resp, err
}

func (x *exchange) post(req *http.Request, memory *proxy.Body, upstream http.RoundTripper) (*http.Response, error) {
	reviewed := x.call.Kind == codex.KindGuardian && x.reviews(x.settings)
	x.held = reviewed || router.Acts(&x.settings.Settings)
	take := func(body []byte, err error) {
		if x.read(body, err) {
			x.decide(x.call.Input)
		}
	}
	switch {
	case x.held:
		take(memory.Hold(req))
	case x.settings.Enabled || x.call.Asked.Model == "":
		x.giveUp = memory.Tee(req, take)
	default:
		x.leaveAlone(router.ReasonOff) // the header says all that the record needs
	}

	if reviewed && x.call.Body != nil {
		var verdict string
		x.safely(func() { verdict, x.after = x.Reviewer.Review(req.Context(), x.call) })
		if verdict != "" {
			x.leave()
			return answer(req, codex.MessageStream(verdict)), nil
		}
		x.reply.KeepOutput = true
	}
	if x.rewrites() {
		var rewritten *http.Request // nil after any failure
		x.safely(func() { rewritten, _ = memory.Replace(req, x.call.Splice(x.decision.Pair)) })
		if rewritten != nil {
			return x.sendRewritten(rewritten, req, upstream)
		}
		x.decision = x.decision.Fallback(router.ReasonPanic)
	}
	return x.send(req, upstream)
}

func answer(req *http.Request, stream []byte) *http.Response {
	return &http.Response{
		StatusCode: http.StatusOK, Request: req, Header: http.Header{"Content-Type": {"text/event-stream"}},
		ContentLength: int64(len(stream)), Body: io.NopCloser(bytes.NewReader(stream)),
	}
}

// send forwards a request, and follows its reply to the end.
func (x *exchange) send(req *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	abandon := func(otherwise record.Status) {
		if req.Context().Err() != nil {
			otherwise = record.StatusCancelled
		}
		x.finish(otherwise)
	}
	x.depart()
	resp, err := upstream.RoundTrip(req)
	if err != nil {
		abandon(record.StatusUnreachable)
		return nil, err
	}
	x.reply.ObserveHeader(resp.StatusCode, resp.Header)
	if x.rewritten() {
		x.reroute().HideInHeader(resp.Header)
		resp.Header.Del("Content-Length") // an event may change too
		resp.ContentLength = -1
	}
	source := resp.Body
	b := &body{Reader: source, close: func() error {
		abandon(record.StatusCut)
		return source.Close()
	}}
	switch {
	case x.reply.End != "":
		if x.rewritten() {
			const maxError = 64 << 10
			head, _ := io.ReadAll(io.LimitReader(source, maxError)) // a failed read fails again for Codex
			x.reply.ObserveError(head)
			b.Reader = io.MultiReader(bytes.NewReader(head), source)
		}
		x.finish(record.StatusFailed)
	case resp.Header.Get("Content-Encoding") == "" || resp.Header.Get("Content-Encoding") == "identity":
		b.Reader = proxy.Events(source, x.observe)
	}
	resp.Body = b
	return resp, nil
}

// sendRewritten sends Codex's original, once, if upstream rejects the rewritten request before any output.
func (x *exchange) sendRewritten(rewritten, original *http.Request, upstream http.RoundTripper) (*http.Response, error) {
	x.sent = x.decision.Pair
	codex.SpliceHeader(rewritten.Header, x.sent.Model)
	resp, err := x.send(rewritten, upstream)
	if err != nil {
		return nil, err
	}
	resend := func() (*http.Response, error) { return x.again().send(original, upstream) }
	if x.reply.Rejected() {
		_ = resp.Body.Close()
		return resend()
	}
	resp.Body = &sequel{ReadCloser: resp.Body, resend: resend}
	return resp, nil
}

// again is the exchange that sends the same call as Codex made it.
func (x *exchange) again() *exchange {
	x.enter()
	return &exchange{
		Gateway: x.Gateway, settings: x.settings, transport: x.transport, began: time.Now(), held: true,
		call: x.call, task: x.task, thread: x.thread, index: x.task.NextIndex(), step: x.step, known: x.known,
		decision: x.decision.Fallback(router.ReasonRejected), answer: reused(x.answer),
	}
}

type body struct {
	io.Reader
	close func() error
}

func (b *body) Close() error { return b.close() }

// sequel is a stream that goes on with the original call's, if the rejection comes as an event.
type sequel struct {
	io.ReadCloser
	resend func() (*http.Response, error)
}

func (s *sequel) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if !errors.Is(err, proxy.ErrDropped) {
		return n, err
	}
	_ = s.Close()
	resp, err := s.resend() //nolint:bodyclose // it becomes this body
	if err != nil {
		return 0, err
	}
	s.ReadCloser = resp.Body
	if resp.StatusCode != http.StatusOK {
		// The status line has gone out. Cut the stream, and Codex's retry gets upstream's own error.
		return 0, io.ErrUnexpectedEOF
	}
	return s.ReadCloser.Read(p)
}
