// Package task counts what each running task has done, for the hooks and the preflight.
// It is bounded, and can be lost: the records hold the same.
package task

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"jevctl/agent/store/record"
)

const (
	maxTasks    = 256
	maxSessions = 1024
)

// Store holds the most recently used tasks and sessions.
type Store struct {
	mu       sync.Mutex
	tasks    *simplelru.LRU[string, *Task]
	sessions *simplelru.LRU[string, uint64]
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{tasks: newLRU[*Task](maxTasks), sessions: newLRU[uint64](maxSessions)}
}

func newLRU[V any](size int) *simplelru.LRU[string, V] {
	lru, _ := simplelru.NewLRU[string, V](size, nil) // it fails only for a size below 1
	return lru
}

// Task returns the task with that id, new if need be.
func (s *Store) Task(id string) *Task {
	if id == "" {
		return new(Task)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.tasks.Get(id)
	if !ok {
		t = new(Task)
		s.tasks.Add(id, t)
	}
	return t
}

// Peek is Task for a caller that must not be able to push running tasks out.
func (s *Store) Peek(id string) *Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t, ok := s.tasks.Peek(id); ok {
		return t
	}
	return new(Task)
}

// NoteUserMessage counts a call that carries something new from the user.
func (s *Store) NoteUserMessage(sessionID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := s.sessions.Get(sessionID)
	s.sessions.Add(sessionID, n+1)
}

// UserMessages changes whenever the proxy sees the user say something in a session.
func (s *Store) UserMessages(sessionID string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := s.sessions.Get(sessionID)
	return n
}

// CountReviews returns an appender that also adds each review to its task's summary.
func (s *Store) CountReviews(log record.Appender) record.Appender { return counting{log, s} }

type counting struct {
	record.Appender
	store *Store
}

func (c counting) Append(r record.Record) {
	c.count(r)
	c.Appender.Append(r)
}

func (c counting) Commit(r record.Record) error {
	err := c.Appender.Commit(r)
	if err == nil {
		c.count(r)
	}
	return err
}

func (c counting) count(r record.Record) {
	if review, ok := r.(*record.Review); ok {
		t := c.store.Peek(review.TaskID)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.summary.AddReview(review)
	}
}
