package agenttest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Kind sorts the calls that a scripted server gets. Each kind has its own script.
type Kind string

// The kinds of call to [OpenAI].
const (
	Main       Kind = "main"
	Subagent   Kind = "subagent"
	Guardian   Kind = "guardian"
	Compaction Kind = "compaction"
	Judge      Kind = "judge"
	Prewarm    Kind = "prewarm"
)

// The kinds of call to [Jev].
const (
	// Route is a request of one Choice question.
	Route Kind = "route"
	// Review is a request of several questions.
	Review Kind = "review"
)

// Other is any other call, to either server.
const Other Kind = "other"

// scripts is what both servers share: the replies to come and the requests seen.
type scripts[Req interface{ kind() Kind }, Rep any] struct {
	t        TB
	mu       sync.Mutex
	queues   map[Kind][]Rep
	handlers map[Kind]func(Req) Rep
	seen     []Req
}

func newScripts[Req interface{ kind() Kind }, Rep any](t TB) *scripts[Req, Rep] {
	return &scripts[Req, Rep]{t: t, queues: map[Kind][]Rep{}, handlers: map[Kind]func(Req) Rep{}}
}

// Script queues replies, one for each coming call of that kind.
func (s *scripts[Req, Rep]) Script(kind Kind, replies ...Rep) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues[kind] = append(s.queues[kind], replies...)
}

// Handle answers the calls of that kind for which no reply is queued. It may be
// called from several goroutines at once.
func (s *scripts[Req, Rep]) Handle(kind Kind, handler func(Req) Rep) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[kind] = handler
}

// Always gives one reply to the calls of that kind for which none is queued.
func (s *scripts[Req, Rep]) Always(kind Kind, reply Rep) {
	s.Handle(kind, func(Req) Rep { return reply })
}

// Requests returns the calls so far of those kinds, or of all, oldest first.
func (s *scripts[Req, Rep]) Requests(kinds ...Kind) []Req {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.seen), func(r Req) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, r.kind())
	})
}

// WaitRequests waits for at least n calls of that kind and returns them all.
func (s *scripts[Req, Rep]) WaitRequests(kind Kind, n int) []Req {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d %s requests", n, kind), func() bool { return len(s.Requests(kind)) >= n })
	return s.Requests(kind)
}

func (s *scripts[Req, Rep]) capture(r Req) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, r)
}

// next returns the reply to r: a queued one, the handler's or the zero reply.
func (s *scripts[Req, Rep]) next(r Req) (reply Rep) {
	s.mu.Lock()
	queue, handler := s.queues[r.kind()], s.handlers[r.kind()]
	if len(queue) > 0 {
		reply, handler = queue[0], nil
		s.queues[r.kind()] = queue[1:]
	}
	s.mu.Unlock()
	if handler != nil {
		return handler(r)
	}
	return reply
}

// serve runs a loopback server until the test ends, and returns its URL. Held
// replies and open WebSockets end with it.
func serve(t TB, handler http.Handler) string {
	ctx, cancel := context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	t.Cleanup(func() {
		cancel()
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}
