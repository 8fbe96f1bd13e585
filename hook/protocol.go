package hook

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/home"
)

// The Codex events that we answer.
const (
	eventSessionStart      = "SessionStart"
	eventUserPromptSubmit  = "UserPromptSubmit"
	eventPermissionRequest = "PermissionRequest"
	eventStop              = "Stop"
	eventInterrupt         = "Interrupt"
	eventSessionEnd        = "SessionEnd"
)

// `jevctl doctor` tries the hook with TrialEvent, which does nothing but bring TrialReply.
const (
	eventTrial = "JevctlDoctor"
	TrialEvent = `{"hook_event_name":"` + eventTrial + `"}`
	TrialReply = `{"systemMessage":"` + eventTrial + `"}`
)

// A Definition is one of our entries in Codex's hooks.json. None has a matcher,
// and each runs `jevctl hook`.
type Definition struct {
	Event         string
	Timeout       int    // seconds, after which Codex kills the hook
	StatusMessage string // left out of the file when empty
}

// Definitions lists the hooks to install. Codex's trust covers every field, so
// changing one makes each user approve that hook again. The timeouts are
// therefore only a backstop, far above the deadlines that the hook sets itself.
func Definitions() []Definition {
	return []Definition{
		{Event: eventSessionStart, Timeout: 30},
		{Event: eventUserPromptSubmit, Timeout: 30},
		{Event: eventPermissionRequest, Timeout: 5},
		{Event: eventStop, Timeout: 3660, StatusMessage: "jevctl: checking the task"},
		// Codex allows these two no more than three seconds.
		{Event: eventInterrupt, Timeout: 3},
		{Event: eventSessionEnd, Timeout: 3},
	}
}

// maxInput is far above Codex's own limit on a prompt, but a patch to approve can be large.
const maxInput = 64 << 20

// event is what we use of a hook's input. It has no field for a prompt or a tool's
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
	ToolName       string `json:"tool_name"`
	LastMessage    string `json:"last_assistant_message"`
}

func (e event) thread() rollout.File { return rollout.File{Path: e.Transcript} }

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
	text, err := home.EncodeJSON(r)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
