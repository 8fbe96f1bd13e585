package cli

import (
	"context"
	"slices"
)

// Thread describes a new thread. Zero fields leave the user's settings in force.
type Thread struct {
	Dir            string `json:"cwd,omitempty"`
	Model          string `json:"model,omitempty"`
	Sandbox        string `json:"sandbox,omitempty"`
	ApprovalPolicy string `json:"approvalPolicy,omitempty"`
	// Ephemeral keeps the thread out of Codex's history.
	Ephemeral bool `json:"ephemeral,omitzero"`
}

// Turn is how a turn ended.
type Turn struct {
	// Status is "completed", "interrupted" or "failed".
	Status string
	// Message is the agent's last message.
	Message string
	// Failure is Codex's reason if the turn failed. It may quote the provider.
	Failure string
	// Events are the notifications up to the turn's end, of every thread.
	Events []Notification
}

type turnParams struct {
	ThreadID string      `json:"threadId"`
	TurnID   string      `json:"turnId,omitempty"`
	Input    []textInput `json:"input,omitempty"`
}

type textInput struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// StartThread returns the new thread's id.
func (s *AppServer) StartThread(ctx context.Context, thread Thread) (string, error) {
	var reply struct{ Thread struct{ ID string } }
	err := s.Call(ctx, "thread/start", thread, &reply)
	return reply.Thread.ID, err
}

// StartTurn sends the user's prompt and returns the turn's id at once.
func (s *AppServer) StartTurn(ctx context.Context, threadID, prompt string) (string, error) {
	var reply struct{ Turn struct{ ID string } }
	err := s.Call(ctx, "turn/start", turnParams{ThreadID: threadID, Input: []textInput{{"text", prompt}}}, &reply)
	return reply.Turn.ID, err
}

// Interrupt stops a running turn, as the user's Esc does.
func (s *AppServer) Interrupt(ctx context.Context, threadID, turnID string) error {
	return s.Call(ctx, "turn/interrupt", turnParams{ThreadID: threadID, TurnID: turnID}, nil)
}

// Compact starts a compaction, which runs as a turn of its own.
func (s *AppServer) Compact(ctx context.Context, threadID string) error {
	return s.Call(ctx, "thread/compact/start", turnParams{ThreadID: threadID}, nil)
}

// progress is what the notifications about a turn have in common.
type progress struct {
	ThreadID string
	Item     struct{ Type, Text string }
	Turn     struct {
		Status string
		Error  struct{ Message string }
	}
}

// about decodes the notification if it concerns that thread.
func (n Notification) about(threadID string) (p progress, ok bool) {
	ok = decode(n.Params, &p) == nil && p.ThreadID == threadID
	return p, ok
}

// WaitOutput consumes notifications until the model's reply begins to arrive in
// the thread. It reports false if the turn ends first, and leaves that end for WaitTurn.
func (s *AppServer) WaitOutput(ctx context.Context, threadID string) (bool, error) {
	for {
		event, err := s.Next(ctx)
		if err != nil {
			return false, err
		}
		switch p, ok := event.about(threadID); {
		case ok && event.Method == "item/started" && (p.Item.Type == "reasoning" || p.Item.Type == "agentMessage"):
			return true, nil
		case ok && event.Method == "turn/completed":
			s.backlog = slices.Insert(s.backlog, 0, event)
			return false, nil
		}
	}
}

// WaitTurn consumes notifications until a turn of the thread ends.
func (s *AppServer) WaitTurn(ctx context.Context, threadID string) (Turn, error) {
	var turn Turn
	for {
		event, err := s.Next(ctx)
		if err != nil {
			return turn, err
		}
		turn.Events = append(turn.Events, event)
		turn.Events = turn.Events[max(0, len(turn.Events)-maxBacklog):]
		switch p, ok := event.about(threadID); {
		case ok && event.Method == "item/completed" && p.Item.Type == "agentMessage":
			turn.Message = p.Item.Text
		case ok && event.Method == "turn/completed":
			turn.Status, turn.Failure = p.Turn.Status, withoutToken(p.Turn.Error.Message)
			return turn, nil
		}
	}
}
