// Package gateway is one model call's way through the agent. A request is the call as
// Codex made it, a decision is the router's part in it, and an attempt is one trip upstream,
// which ends in a record. If upstream refuses our change, a second attempt carries the original.
//
// A call waits only for a decision that can change it. Whatever goes wrong here, a panic
// or a full memory budget included, ends in Codex's own request going upstream.
package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/internal/task"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// Options are a gateway's collaborators.
type Options struct {
	Settings config.Source
	Tasks    *task.Store
	Host     Host
	Router   *router.Router
	// Warm, if set, opens the connection to Jev ahead of the next question. It may go on for as long as its context.
	Warm func(context.Context, config.Jev)
	// Reviewer, if set, sees Guardian's requests.
	Reviewer Reviewer
	// Watch, if set, sees each request of an active router as it goes upstream, and then its reply.
	Watch Watch
	// Memory is the budget in bytes for all calls, or 0 for proxy.DefaultBudget.
	Memory  int
	Records record.Appender
	Log     *slog.Logger
}

// Host is what the gateway needs to know about the user's Codex. See codexinfo.Host.
type Host interface {
	Models(ctx context.Context, call *codex.Call) (catalogue codex.Catalogue, reviewRequired []string)
}

// Reviewer may answer a request of Guardian's in its place.
type Reviewer interface {
	// Review holds up the request for as long as it runs, and must not keep the call's body. A verdict
	// that is not empty becomes Guardian's reply. Otherwise the request goes upstream unchanged and after,
	// if not nil, is called once with the reply and the time that it took. after must not block.
	Review(ctx context.Context, call *codex.Call) (verdict string, after func(*codex.Reply, time.Duration))
}

// Watch is told the pair that a call was sent with. A call that is sent again comes without its input.
// It must not keep the call or block, and nor must done block.
type Watch func(call *codex.Call, sent codex.Pair) (done func(*codex.Reply))

// maxUnwritten bounds the records that wait for a shadow's answer or a slow disk.
const maxUnwritten = 4096

// Gateway implements proxy.Interceptor.
type Gateway struct {
	Options
	budget    *proxy.Budget
	reader    *codex.Reader
	unwritten chan func()
	// open counts the calls that are being decided, and the attempts whose record is not written yet.
	open atomic.Int64
}

// New returns a gateway that writes records until ctx ends.
func New(ctx context.Context, o Options) *Gateway {
	g := &Gateway{
		Options: o, budget: proxy.NewBudget(cmp.Or(o.Memory, proxy.DefaultBudget)), reader: codex.NewReader(),
		unwritten: make(chan func(), maxUnwritten),
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case write := <-g.unwritten:
				g.safely(write)
				g.open.Add(-1)
			}
		}
	}()
	return g
}

// Drain returns once every call so far has ended and is recorded, or when ctx ends.
func (g *Gateway) Drain(ctx context.Context) {
	for g.open.Load() > 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

// safely runs f and reports whether it returned.
func (g *Gateway) safely(f func()) (ok bool) {
	defer func() {
		if recover() != nil {
			// The stack and not the value, which could quote the call.
			g.Log.Error("recovered from a panic; the call goes on as Codex made it", "stack", string(debug.Stack()))
		}
	}()
	f()
	return true
}

// reviews reports whether the reviewer is to see Guardian's requests.
func (g *Gateway) reviews(s *config.Snapshot) bool {
	return g.Reviewer != nil && s.Enabled && s.Preflight.Mode != config.ModeOff
}

// warm needs a consent. Under privacy.exclude it does nothing, since a new thread's folder is not known yet.
func (g *Gateway) warm(s *config.Snapshot) {
	routes := s.Router.Mode != config.ModeOff && s.Router.Send != config.SendNothing
	if g.Warm != nil && s.Enabled && len(s.Privacy.Exclude) == 0 && (routes || g.reviews(s) && s.Preflight.AllowRemoteContext) {
		go g.Warm(s.Valid, s.Jev)
	}
}
