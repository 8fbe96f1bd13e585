package cli

import (
	"bytes"
	"context"
	"slices"

	"github.com/tidwall/gjson"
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
		args = append(args, "--config", "model_reasoning_effort="+quote(task.Effort))
	}
	if task.Sandbox != "" {
		args = append(args, "--sandbox", task.Sandbox)
	}
	events, err := c.run(ctx, task.Dir, task.Prompt, slices.Concat(args, task.Args, []string{"-"})...)

	var outcome Outcome
	for line := range bytes.Lines(events) {
		switch event := gjson.ParseBytes(line); event.Get("type").Str {
		case "thread.started":
			outcome.ThreadID = event.Get("thread_id").Str
		case "item.completed":
			if event.Get("item.type").Str == "agent_message" {
				outcome.Message = event.Get("item.text").Str
			}
		case "turn.failed":
			outcome.Failure = withoutToken(event.Get("error.message").Str)
		}
	}
	return outcome, err
}
