package task

import (
	"slices"
	"sync"
	"sync/atomic"

	"jevctl/agent/store/record"
)

// Task is one user turn, with its sub-agents, reviews and corrections.
type Task struct {
	calls atomic.Int64

	mu      sync.Mutex
	summary record.TaskSummary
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
