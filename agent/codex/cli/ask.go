package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Question is put to a model that has nothing else to go on.
type Question struct {
	Prompt string
	// Schema is the JSON Schema of the answer.
	Schema        string
	Model, Effort string
	// Source is the thread_source of its calls.
	Source string
	// BaseURL, if set, replaces the user's openai_base_url. It shows in a process listing.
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
	for _, setting := range []string{servers, "agents.enabled=false", `web_search="disabled"`, "project_doc_max_bytes=0", "notify=[]"} {
		args = append(args, "--config", setting)
	}
	if q.BaseURL != "" {
		args = append(args, "--config", "openai_base_url="+quote(q.BaseURL))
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
	cmd := c.Command(ctx, "mcp", "list", "--json", "--disable", "plugins")
	cmd.Dir = dir
	out, err := run(ctx, cmd)
	if err != nil {
		return "", err
	}
	var servers []struct{ Name string }
	if err := json.Unmarshal(out, &servers); err != nil {
		return "", fmt.Errorf("codex mcp list: %w", err)
	}
	entries := make([]string, len(servers))
	for i, server := range servers {
		entries[i] = quote(server.Name) + "={enabled=false}"
	}
	return "mcp_servers={" + strings.Join(entries, ",") + "}", nil
}
