package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// AskProfiles matches the files that [Codex.Ask] keeps in Codex's home while it
// runs, and leaves there if it is killed.
const AskProfiles = "jevctl-question-*.config.toml"

// A Question is put to a model that has nothing else to go on.
type Question struct {
	Prompt string
	// Schema is the JSON Schema of the answer.
	Schema        string
	Model, Effort string
	// Source is the thread_source of its calls.
	Source string
	// Provider, if set, replaces the user's model_provider.
	Provider string
	// BaseURL, if set, replaces the user's openai_base_url. [Codex.Home] must be set too.
	BaseURL string
	// Dir is an empty folder that Codex may run in.
	Dir string
}

// Ask returns the model's answer, using the user's own login and provider. The
// run is read-only and leaves no thread. It has no hooks, shell, sub-agents, MCP
// servers, plugins or web search, and reads no project's instructions.
func (c Codex) Ask(ctx context.Context, q Question) (string, error) {
	schema := filepath.Join(q.Dir, "schema.json")
	if err := os.WriteFile(schema, []byte(q.Schema), 0o600); err != nil {
		return "", err
	}
	servers, err := c.withoutMCPServers(ctx, q.Dir)
	if err != nil {
		return "", err
	}
	args := []string{"--ephemeral", "--thread-source", q.Source, "--output-schema", schema}
	for _, feature := range []string{"hooks", "plugins", "apps", "memories", "shell_tool", "shell_snapshot", "view_image", "image_generation"} {
		args = append(args, "--disable", feature)
	}
	// Under the user's own policy, Guardian could approve a patch in spite of the read-only sandbox.
	for _, setting := range []string{servers, `approval_policy="never"`, "agents.enabled=false", `web_search="disabled"`, "project_doc_max_bytes=0", "notify=[]"} {
		args = append(args, "--config", setting)
	}
	if q.Provider != "" {
		args = append(args, "--config", "model_provider="+quote(q.Provider))
	}
	if q.BaseURL != "" {
		// A flag would show the URL, and any token in it, to the machine's other users.
		profile := strings.Replace(AskProfiles, "*", strings.ToLower(rand.Text()), 1)
		file := filepath.Join(c.Home, profile)
		if err := os.WriteFile(file, []byte("openai_base_url = "+quote(q.BaseURL)+"\n"), 0o600); err != nil {
			return "", err
		}
		defer os.Remove(file)
		args = append(args, "--profile", strings.TrimSuffix(profile, ".config.toml"))
	}
	outcome, err := c.Exec(ctx, Task{Prompt: q.Prompt, Dir: q.Dir, Model: q.Model, Effort: q.Effort, Sandbox: "read-only", Args: args})
	if err != nil && outcome.Failure != "" {
		err = fmt.Errorf("%w: %s", err, outcome.Failure)
	}
	return outcome.Message, err
}

// withoutMCPServers returns a setting that names each server, because Codex
// merges an empty table into the user's instead of replacing it.
func (c Codex) withoutMCPServers(ctx context.Context, dir string) (string, error) {
	out, err := c.run(ctx, dir, "", "mcp", "list", "--json", "--disable", "plugins")
	if err != nil {
		return "", err
	}
	var servers []struct{ Name string }
	if err := decode(out, &servers); err != nil {
		return "", fmt.Errorf("codex mcp list: %w", err)
	}
	entries := make([]string, len(servers))
	for i, server := range servers {
		entries[i] = quote(server.Name) + "={enabled=false}"
	}
	return "mcp_servers={" + strings.Join(entries, ",") + "}", nil
}
