package hook

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxInput is far above Codex's own limit on a prompt, but a patch to approve can be large.
const maxInput = 64 << 20

// event is what we use of a hook's input. It has no field for a tool's
// arguments, so they cannot end up in a record.
type event struct {
	Name      string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	// TurnID is the task's id, except inside a sub-agent.
	TurnID string `json:"turn_id"`
	// AgentID is set inside a sub-agent.
	AgentID string `json:"agent_id"`
	Dir     string `json:"cwd"`
	// Transcript is the thread's rollout. An ephemeral thread has none.
	Transcript     string `json:"transcript_path"`
	Model          string `json:"model"`
	PermissionMode string `json:"permission_mode"`
	Prompt         string `json:"prompt"`
	ToolName       string `json:"tool_name"`
	LastMessage    string `json:"last_assistant_message"`
}

// readEvent gives up if no event comes.
func readEvent(ctx context.Context, in io.Reader) (event, error) {
	ctx, cancel := context.WithTimeout(ctx, inputDeadline)
	defer cancel()
	var e event
	done := make(chan error, 1)
	go func() {
		// Decoding one value does not wait for the end of the input.
		done <- json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(in, maxInput), jsontext.AllowInvalidUTF8(true)), &e)
	}()
	select {
	case <-ctx.Done():
		return event{}, errors.New("no hook event came on stdin")
	case err := <-done:
		if err != nil {
			return event{}, fmt.Errorf("the input is not a Codex hook event: %w", err)
		}
		return e, nil
	}
}

// reply is all that we ever say to Codex, which fails a hook for an unknown key.
// It has no field that could answer an approval or add to the model's context.
type reply struct {
	// Message is shown to the user alone.
	Message string `json:"systemMessage,omitzero"`
	// Decision is "block" to send Reason back to the model instead of stopping.
	Decision string `json:"decision,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

func (r reply) write(out io.Writer) error {
	if r == (reply{}) {
		return nil
	}
	text, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = out.Write(append(text, '\n'))
	}
	return err
}
