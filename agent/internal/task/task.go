// Package task counts what each running task has done, for the hooks and the preflight.
// It is bounded, and can be lost: the records hold the same.
package task

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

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

// Store holds the most recently used tasks and sessions.
type Store struct {
	tasks *lru.Cache[string, *Task]
	// messages numbers the user's messages, and sessions holds the latest of each.
	messages atomic.Uint64
	sessions *lru.Cache[string, uint64]
}

// NewStore returns an empty store.
func NewStore() *Store {
	const maxTasks, maxSessions = 256, 1024
	tasks, _ := lru.New[string, *Task](maxTasks) // it fails only for a size below 1
	sessions, _ := lru.New[string, uint64](maxSessions)
	return &Store{tasks: tasks, sessions: sessions}
}

// Task returns the task with that id, new if need be.
func (s *Store) Task(id string) *Task {
	if _, known := s.tasks.Get(id); !known && id != "" {
		s.tasks.ContainsOrAdd(id, new(Task))
	}
	return s.Peek(id)
}

// Peek is Task for a caller that must not be able to push running tasks out.
func (s *Store) Peek(id string) *Task {
	t, _ := s.tasks.Peek(id)
	return cmp.Or(t, new(Task))
}

// NoteUserMessage counts a call that carries something new from the user.
func (s *Store) NoteUserMessage(sessionID string) { s.sessions.Add(sessionID, s.messages.Add(1)) }

// UserMessages changes whenever the proxy sees the user say something in a session.
func (s *Store) UserMessages(sessionID string) uint64 {
	n, _ := s.sessions.Get(sessionID)
	return n
}

// CountReview adds a review's record to the summary of its task.
func (s *Store) CountReview(r *record.Review) {
	t := s.Peek(r.TaskID)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.AddReview(r)
}
