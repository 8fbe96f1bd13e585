package cli

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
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

// StartThread returns the new thread's id.
func (s *AppServer) StartThread(ctx context.Context, thread Thread) (string, error) {
	var reply struct{ Thread struct{ ID string } }
	err := s.Call(ctx, "thread/start", thread, &reply)
	return reply.Thread.ID, err
}

// StartTurn sends the user's prompt and returns the turn's id at once.
func (s *AppServer) StartTurn(ctx context.Context, threadID, prompt string) (string, error) {
	var reply struct{ Turn struct{ ID string } }
	err := s.Call(ctx, "turn/start", jsontext.Value(`{"threadId":`+quote(threadID)+`,"input":[{"type":"text","text":`+quote(prompt)+`}]}`), &reply)
	return reply.Turn.ID, err
}

// Interrupt stops a running turn, as the user's Esc does.
func (s *AppServer) Interrupt(ctx context.Context, threadID, turnID string) error {
	return s.Call(ctx, "turn/interrupt", map[string]string{"threadId": threadID, "turnId": turnID}, nil)
}

// Compact starts a compaction, which runs as a turn of its own.
func (s *AppServer) Compact(ctx context.Context, threadID string) error {
	return s.Call(ctx, "thread/compact/start", map[string]string{"threadId": threadID}, nil)
}

// is reports whether the notification has that method and concerns that thread.
func (n Notification) is(method, threadID string) bool {
	return n.Method == method && n.get("threadId") == threadID
}

func (n Notification) get(path string) string { return gjson.GetBytes(n.Params, path).Str }

// WaitOutput consumes notifications until the model's reply begins to arrive in
// the thread. It reports false if the turn ends first, and leaves that end for WaitTurn.
func (s *AppServer) WaitOutput(ctx context.Context, threadID string) (bool, error) {
	for {
		switch event, err := s.Next(ctx); {
		case err != nil:
			return false, err
		case event.is("item/started", threadID) && slices.Contains([]string{"reasoning", "agentMessage"}, event.get("item.type")):
			return true, nil
		case event.is("turn/completed", threadID):
			s.backlog = slices.Insert(s.backlog, 0, event)
			return false, nil
		}
	}
}

// WaitTurn consumes notifications until a turn of the thread ends.
func (s *AppServer) WaitTurn(ctx context.Context, threadID string) (turn Turn, err error) {
	for {
		event, err := s.Next(ctx)
		turn.Events = appendBounded(turn.Events, event)
		switch {
		case err != nil:
			return turn, err
		case event.is("item/completed", threadID) && event.get("item.type") == "agentMessage":
			turn.Message = event.get("item.text")
		case event.is("turn/completed", threadID):
			turn.Status, turn.Failure = event.get("turn.status"), withoutToken(event.get("turn.error.message"))
			return turn, nil
		}
	}
}
