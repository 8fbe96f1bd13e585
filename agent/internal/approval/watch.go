package approval

import (
	"cmp"
	"context"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/review"
	"jevctl/agent/store/record"
)

// guardianDeadline is a little more than Codex gives Guardian for one review.
const guardianDeadline = 100 * time.Second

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
		w.start, g.Usage = time.Now().Add(-took), reply.Usage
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
