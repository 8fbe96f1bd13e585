package approval

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/record"
)

const (
	// remembered is how many review ids are kept, so that none is decided twice.
	remembered = 4096
	// guardianDeadline is a little more than Codex gives Guardian for one review.
	guardianDeadline = 100 * time.Second
)

// A ledger ties together the requests that belong to one review.
type ledger struct {
	// seen is keyed by source and review id.
	seen *lru.Cache[[2]string, *watch]
	// offers holds native deferrals whose Guardian request has not come by yet.
	offers *lru.Cache[offerKey, *offer]
}

// An offerKey is all that the two sources know alike, since Codex's review id is not on the wire.
type offerKey struct{ thread, actionHash string }

// An offer is a native deferral. Whoever takes it writes its record.
type offer struct {
	job   *job
	taken atomic.Bool
	// scored is closed once the job's record is filled in.
	scored chan struct{}
}

func newLedger() *ledger {
	seen, _ := lru.New[[2]string, *watch](remembered) // these fail only on a size below one
	offers, _ := lru.New[offerKey, *offer](maxOpen)
	return &ledger{seen, offers}
}

// open returns the watch on a review, and whether this is the review's first request.
func (l *ledger) open(source, reviewID string) (w *watch, first bool) {
	w = &watch{done: make(chan struct{})}
	if earlier, found, _ := l.seen.PeekOrAdd([2]string{source, reviewID}, w); found {
		return earlier, false
	}
	return w, true
}

// claim takes the latest native deferral of an action, if nobody has yet.
func (l *ledger) claim(key offerKey) *offer {
	if o, found := l.offers.Peek(key); found && o.taken.CompareAndSwap(false, true) {
		return o
	}
	return nil
}

// A watch adds up Guardian's requests in one review.
type watch struct {
	// done is closed at Guardian's verdict.
	done chan struct{}

	mu    sync.Mutex
	start time.Time
	sum   record.Guardian
}

func (w *watch) add(asked string, reply *codex.Reply, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &w.sum
	if g.Outcome != "" {
		return
	}
	if g.Requests++; g.Requests == 1 {
		w.start, g.Usage = time.Now().Add(-took), record.Usage(reply.Usage)
	} else {
		u := reply.Usage
		g.Usage = record.Usage{
			Input: plus(g.Input, u.Input), Cached: plus(g.Cached, u.Cached), CacheWrite: plus(g.CacheWrite, u.CacheWrite),
			Output: plus(g.Output, u.Output), Reasoning: plus(g.Reasoning, u.Reasoning),
		}
	}
	g.Model, g.ElapsedMS = cmp.Or(reply.Served.Model, id(asked)), record.Millis(time.Since(w.start))
	if verdict, ok := review.ParseVerdict(reply.Text()); ok && reply.End == codex.EndCompleted {
		g.Outcome, g.RiskLevel, g.UserAuthorization = verdict.Outcome, verdict.RiskLevel, verdict.UserAuthorization
		close(w.done)
	}
}

func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + *b)
}

// wait returns Guardian's part once it has given its verdict or can no longer give one.
func (w *watch) wait(ctx context.Context) *record.Guardian {
	select {
	case <-w.done:
	case <-ctx.Done():
	case <-time.After(guardianDeadline):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sum.Requests == 0 {
		return nil
	}
	return new(w.sum)
}
