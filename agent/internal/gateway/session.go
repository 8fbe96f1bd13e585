package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// maxWholeHistory is the largest history that a session keeps whole. A full context of text is about 1 MiB.
const maxWholeHistory = 4 << 20

// Open implements proxy.Interceptor.
func (g *Gateway) Open(header http.Header) proxy.Session {
	settings := g.Settings.Current()
	g.warm(settings)
	announced := codex.AnnouncedOnSocket(header)
	if g.reviews(settings) && announced.Kind == codex.KindGuardian {
		// Upstream would not know the id of a verdict given in Guardian's place, and over HTTP no one asks it to.
		return nil
	}
	return &session{gateway: g, announced: announced, memory: g.budget.SpareBody()}
}

// session is one WebSocket. Its calls carry only what is new since the previous response,
// which upstream holds for the pair that gave it, so a switch of pairs must start a new
// chain of responses. An active router's session does that itself while the history is
// small. Otherwise it keeps only an outline, and has Codex send the history again.
type session struct {
	gateway   *Gateway
	announced *codex.Call

	// history is the thread as of the latest call, if that is known. These five belong to Codex's side.
	history codex.History
	known   bool
	whole   bool // history is more than an outline
	memory  *proxy.Body
	// diverged is set once upstream has been sent anything but Codex's own frames.
	diverged bool

	mu     sync.Mutex
	latest *attempt
}

// FromCodex implements proxy.Session.
func (s *session) FromCodex(frame io.Reader, send proxy.Send) (answer []byte, err error) {
	g := s.gateway
	g.open.Add(1)
	defer g.open.Add(-1)
	r := g.newRequest(s.announced, "websocket")
	memory := g.memoryFor(context.Background(), r) // only reading on shows that Codex has hung up
	defer memory.Release()
	text, err := memory.ReadAll(frame, -1)
	var rest io.Reader
	switch {
	case errors.Is(err, proxy.ErrTooLarge), errors.Is(err, proxy.ErrMemoryFull):
		rest = frame
	case err != nil:
		return nil, err
	case string(codex.EventType(text)) != "response.create":
		return nil, send(codex.Spliced{text}, nil)
	}

	previous := s.end(record.StatusCancelled)
	r = s.continued(g.read(r, text, err), previous)
	continues := r.call.PreviousResponseID != "" || r.call.Body == nil
	if r.unread != "" && s.diverged && continues {
		// The frame may build on a response of another model's. Once is enough, whatever Codex sends next.
		s.diverged = false
		if rest != nil {
			_, err = io.Copy(io.Discard, rest)
		}
		return []byte(codex.ResendEvent), err
	}

	d := g.decide(r)
	c := change{pair: d.pair()}
	c.rebuilt = continues && r.unread == "" && c.pair != previous.change.pair
	pieces := codex.Spliced{text}
	possible := !c.rebuilt || s.whole
	if possible && !g.safely(func() { pieces = reframe(r, c, text) }) {
		d, c, possible = d.withdrawn(router.ReasonPanic), change{}, !continues
	}
	if !possible {
		d.session.Unsent()
		return []byte(codex.ResendEvent), nil
	}
	a := g.start(r.call, d, c)
	a.reply.KeepOutput = true
	s.mu.Lock()
	s.latest = a
	s.mu.Unlock()
	s.diverged = c != (change{}) || s.diverged && continues
	err = send(pieces, rest)
	s.keep(r, s.whole || !continues)
	return nil, err
}

// continued gives a request that builds on the previous response its whole history.
func (s *session) continued(r request, previous *attempt) request {
	switch id := r.call.PreviousResponseID; {
	case id == "":
	case previous == nil || previous.reply.ID != id || previous.reply.End == codex.EndFailed || !s.known || r.call.Input == nil:
		r.unread = router.ReasonHistoryUnknown
	default:
		r.call = r.call.Continue(s.history, previous.reply.Output)
	}
	return r
}

// reframe returns the frame with the change made.
func reframe(r request, c change, frame []byte) codex.Spliced {
	switch {
	case c.rebuilt:
		return r.call.Restart(cmp.Or(c.pair, r.call.Asked))
	case c.pair != (codex.Pair{}):
		return r.call.Splice(c.pair)
	}
	return codex.Spliced{frame}
}

// keep holds on to as much of the request's history as the next call can use and the budget allows.
func (s *session) keep(r request, whole bool) {
	s.memory.Release()
	s.history, s.known, s.whole, s.memory = nil, false, false, s.gateway.budget.SpareBody()
	if r.unread != "" || r.call.Input == nil {
		return
	}
	s.gateway.safely(func() {
		history, size := r.call.History, r.call.History.Size()
		if whole = whole && r.blocking && size <= maxWholeHistory && s.memory.Reserve(size); !whole {
			// Without an outline each call of a routed thread would have to come whole, so this does not give way.
			if history, s.memory = history.Outline(), s.gateway.budget.Body(); !s.memory.Reserve(history.Size()) {
				return
			}
		}
		history.Detach()
		s.history, s.known, s.whole = history, true, whole
	})
}

// FromUpstream implements proxy.Session.
func (s *session) FromUpstream(frame []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return frame
	}
	if frame := s.latest.observe(frame); frame != nil || !s.latest.needsOriginal() {
		return frame
	}
	return []byte(codex.ResendEvent) // Codex holds the original, and the router now lets it through
}

// Close implements proxy.Session.
func (s *session) Close(byCodex bool) {
	if byCodex {
		s.end(record.StatusCancelled)
	}
	s.end(record.StatusCut)
	s.memory.Release()
}

// end finishes the latest attempt, if it still runs, and returns it.
func (s *session) end(status record.Status) *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != nil {
		s.latest.finish(status)
	}
	return s.latest
}
