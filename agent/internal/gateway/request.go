package gateway

import (
	"context"
	"errors"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
)

// request is one call as Codex made it. It is passed by value and never changes: what is learned makes a new one.
type request struct {
	settings  *config.Snapshot
	transport string
	began     time.Time
	// blocking means that the call waits for its decision. Any other is only scored.
	blocking bool
	// call holds the whole thread, or on a WebSocket perhaps its outline. That memory is recycled once the call is sent.
	call *codex.Call
	// unread, if set, is why the thread is not known.
	unread string
}

// newRequest returns a request of which only the header is known.
func (g *Gateway) newRequest(announced *codex.Call, transport string) request {
	settings := g.Settings.Current()
	return request{
		settings: settings, transport: transport, began: time.Now(), blocking: router.Acts(&settings.Settings),
		call: announced, unread: router.ReasonUnreadable,
	}
}

// memoryFor returns the memory in which to read a request. Nothing waits for it once ctx has ended.
func (g *Gateway) memoryFor(ctx context.Context, r request) *proxy.Body {
	if !r.blocking {
		return g.budget.SpareBody()
	}
	memory, thread := g.budget.Body(), r.call.Meta.ThreadID
	memory.Urgent = func() bool { return ctx.Err() == nil && g.Router.Session(thread).RetriesAStop() }
	return memory
}

// read adds what the body says, or why the body is not at hand.
func (g *Gateway) read(r request, body []byte, err error) request {
	switch {
	case errors.Is(err, proxy.ErrTooLarge):
		r.unread = router.ReasonTooLarge
	case errors.Is(err, proxy.ErrMemoryFull):
		r.unread = router.ReasonMemoryFull
	case err == nil:
		g.safely(func() {
			if call, err := g.reader.ReadCall(r.call.Header, body); err == nil {
				r.call, r.unread = call, ""
			}
		})
	}
	return r
}
