package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"
)

// Task is one non-interactive run of Codex. Zero fields leave the user's own
// settings in force.
type Task struct {
	// Prompt goes in on stdin, so it never shows in a process listing.
	Prompt string
	// Dir is the working folder. It need not be a git repository.
	Dir           string
	Model, Effort string
	// Sandbox is "read-only", "workspace-write" or "danger-full-access".
	Sandbox string
	// Args are further flags of `codex exec`.
	Args []string
}

// Outcome is what a [Task] reported.
type Outcome struct {
	ThreadID string
	// Message is the agent's last message.
	Message string
	// Failure is Codex's reason if the turn failed. It may quote the provider.
	Failure string
}

// Exec runs the task to its end with `codex exec`. The outcome is filled in as
// far as Codex got, also when the error is not nil.
func (c Codex) Exec(ctx context.Context, task Task) (Outcome, error) {
	args := []string{"exec", "--json", "--skip-git-repo-check"}
	if task.Model != "" {
		args = append(args, "--model", task.Model)
	}
	if task.Effort != "" {
		args = append(args, "--config", fmt.Sprintf("model_reasoning_effort=%q", task.Effort))
	}
	if task.Sandbox != "" {
		args = append(args, "--sandbox", task.Sandbox)
	}
	args = append(append(args, task.Args...), "-")

	cmd := c.Command(ctx, args...)
	cmd.Dir = task.Dir
	cmd.Stdin = strings.NewReader(task.Prompt)
	events, err := run(ctx, cmd)
	return readOutcome(events), err
}

func readOutcome(events []byte) Outcome {
	var outcome Outcome
	for line := range bytes.Lines(events) {
		var event struct {
			Type     string
			ThreadID string `json:"thread_id"`
			Item     struct{ Type, Text string }
			Error    struct{ Message string }
		}
		if decode(line, &event) != nil {
			continue
		}
		switch {
		case event.Type == "thread.started":
			outcome.ThreadID = event.ThreadID
		case event.Type == "item.completed" && event.Item.Type == "agent_message":
			outcome.Message = event.Item.Text
		case event.Type == "turn.failed":
			outcome.Failure = withoutToken(event.Error.Message)
		}
	}
	return outcome
}
