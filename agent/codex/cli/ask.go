package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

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
