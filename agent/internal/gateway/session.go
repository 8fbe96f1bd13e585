package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// Open implements proxy.Interceptor.
func (g *Gateway) Open(header http.Header) proxy.Session {
	settings := g.Settings.Current()
	g.warm(settings)
	if g.reviews(settings) && codex.GuardianSocket(header) {
		// Upstream would not know the id of a verdict given in Guardian's place, and over HTTP no one asks it to.
		return nil
	}
	return &session{gateway: g, header: header}
}

// session is one WebSocket. Its calls carry only what is new since the previous
// response, which upstream holds for the pair that gave it. The session keeps the
// history, so that it can switch pairs as Codex does, by starting a new chain.
type session struct {
	gateway *Gateway
	header  http.Header

	mu      sync.Mutex
	running *exchange
	input   codex.History // the running call's whole history, or nil
	chain   chain
	// diverged is set once upstream has been sent anything but Codex's own frames.
	diverged bool
}

// chain is the latest response, and the thread up to it as Codex knows it.
type chain struct {
	id      string
	history codex.History // nil when it is unknown or too large to keep
	sent    codex.Pair    // empty if the chain runs as Codex asked
}

// FromCodex implements proxy.Session.
func (s *session) FromCodex(frame []byte) (forward, answer []byte) {
	if string(codex.EventType(frame)) != "response.create" {
		return frame, nil
	}
	s.mu.Lock()
	s.end(record.StatusCancelled)
	chain, diverged := s.chain, s.diverged
	s.mu.Unlock()

	x := s.gateway.begin(s.header, "websocket")
	x.held, x.reply.KeepOutput = router.Acts(&x.settings.Settings), true
	history := x.take(frame, chain)
	continues := x.call.PreviousResponseID != "" || x.call.Body == nil
	if history != nil && !x.safely(func() { frame = x.reframe(frame, history, chain) }) {
		history, x.decision = nil, x.decision.Fallback(router.ReasonPanic)
	}
	if history == nil && diverged && continues {
		s.gateway.leave()
		s.mu.Lock()
		s.diverged = false // once is enough, whatever Codex sends next
		s.mu.Unlock()
		return nil, []byte(codex.ResendEvent)
	}
	x.depart()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.input = x, history
	s.diverged = x.rewritten() || x.restarted || diverged && continues
	return frame, nil
}

// take reads and decides a frame, and returns its whole history, or nil if that is not known.
func (x *exchange) take(frame []byte, chain chain) codex.History {
	var tooLarge error
	if len(frame) > proxy.MaxBody {
		tooLarge = proxy.ErrTooLarge
	}
	if !x.read(frame, tooLarge) {
		return nil
	}
	history := x.call.Input
	if previous := x.call.PreviousResponseID; previous != "" {
		if previous != chain.id || chain.history == nil || history == nil {
			x.leaveAlone(router.ReasonHistoryUnknown)
			return nil
		}
		history = x.call.Continue(chain.history)
	}
	x.decide(history)
	return history
}

// reframe returns the frame that runs the call on the decision's pair.
func (x *exchange) reframe(frame []byte, history codex.History, chain chain) []byte {
	var pair codex.Pair
	if x.rewrites() {
		pair = x.decision.Pair
	}
	switch {
	case x.call.PreviousResponseID != "" && pair != chain.sent:
		frame = slices.Concat(x.call.Restart(cmp.Or(pair, x.call.Asked), history)...)
		x.restarted = true
	case x.rewrites():
		frame = slices.Concat(x.call.Splice(pair)...)
	}
	x.sent = pair
	return frame
}

// FromUpstream implements proxy.Session.
func (s *session) FromUpstream(frame []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.running
	if x == nil {
		return frame
	}
	frame = x.observe(frame)
	if !x.finished {
		return frame
	}
	s.chain = chain{id: x.reply.ID, sent: x.sent}
	if s.input != nil && x.reply.End != codex.EndFailed && s.input.Size() <= proxy.MaxBody {
		s.chain.history = append(s.input, x.reply.Output...) //nolint:gocritic // s.input ends here, and an empty history must not become nil
	}
	s.running, s.input = nil, nil
	if frame == nil || x.restarted && x.reply.Rejected() {
		// Codex holds the original, and its resend will go through as it is.
		return []byte(codex.ResendEvent)
	}
	return frame
}

// Close implements proxy.Session.
func (s *session) Close(byCodex bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if byCodex {
		s.end(record.StatusCancelled)
	}
	s.end(record.StatusCut)
}

func (s *session) end(status record.Status) {
	if s.running != nil {
		s.running.finish(status)
		s.running, s.input = nil, nil
	}
}
