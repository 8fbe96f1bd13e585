package task

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"

	"jevctl/agent/jev"
	"jevctl/agent/store/record"
)

// maxAnswers bounds the answers that one task keeps.
const maxAnswers = 128

// Task is one user turn, with its sub-agents, reviews and corrections.
type Task struct {
	// JevDown is set once Jev has failed in a way that the next question would too.
	JevDown atomic.Bool
	// Mandated is set while the user's prompt names a model.
	Mandated atomic.Bool
	calls    atomic.Int64

	mu      sync.Mutex
	summary record.TaskSummary
	answers map[[sha256.Size]byte]*answer
}

type answer struct {
	ready    chan struct{}
	response jev.Response
	err      error
}

// NextIndex numbers the task's calls from 1.
func (t *Task) NextIndex() int { return int(t.calls.Add(1)) }

// AddCall adds a call to the summary.
func (t *Task) AddCall(c *record.Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.AddCall(c)
}

// Summary is what the task's records add up to so far.
func (t *Task) Summary() record.TaskSummary {
	t.mu.Lock()
	defer t.mu.Unlock()
	summary := t.summary
	summary.Calls = slices.Clone(summary.Calls)
	return summary
}

// Ask puts a routing question to Jev, unless this task has the answer to a
// byte-identical one, or is waiting for it. fresh says whether this call asked.
func (t *Task) Ask(ctx context.Context, asker jev.Asker, r jev.Request) (response jev.Response, fresh bool, err error) {
	body, err := r.Encode()
	if err != nil {
		return jev.Response{}, false, jev.Rejected
	}
	key := sha256.Sum256(append(body, r.Service.BaseURL+" "+r.Service.Expected()...))
	t.mu.Lock()
	a, found := t.answers[key]
	if !found {
		if len(t.answers) >= maxAnswers || t.answers == nil {
			t.answers = map[[sha256.Size]byte]*answer{}
		}
		a = &answer{ready: make(chan struct{}), err: jev.Cancelled}
		t.answers[key] = a
	}
	t.mu.Unlock()

	if found {
		select {
		case <-a.ready:
			return a.response, false, a.err
		case <-ctx.Done():
			return jev.Response{}, false, jev.Timeout
		}
	}
	defer func() { // deferred, so that a panic leaves no one waiting
		if a.err != nil {
			t.mu.Lock()
			delete(t.answers, key)
			t.mu.Unlock()
		}
		close(a.ready)
	}()
	a.response, a.err = asker.Ask(ctx, r)
	// One slow answer says little, and the client's breaker deals with a run of them.
	if failure := jev.Reason(a.err); failure.Outage() && failure != jev.Timeout && failure != jev.CircuitOpen {
		t.JevDown.Store(true)
	}
	return a.response, true, a.err
}
