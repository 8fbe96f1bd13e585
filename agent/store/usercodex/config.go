package usercodex

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/tomlfile"
)

// Config is the part of Codex's config.toml that bears on jevctl. The tags are the
// names under which Codex's app-server reports the same values.
type Config struct {
	BaseURL        string `json:"openai_base_url"`
	ChatGPTBaseURL string `json:"chatgpt_base_url"`
	Provider       string `json:"model_provider"`
	Model          string `json:"model"`
	Effort         string `json:"model_reasoning_effort"`
	Reviewer       string `json:"approvals_reviewer"`
	SandboxMode    string `json:"sandbox_mode"`
	Permissions    string `json:"default_permissions"`

	// ProjectTrust gives the trust_level of each project, by its folder.
	ProjectTrust map[string]string `json:"-"`
	// WritableRoots are the further folders that the workspace-write sandbox can write.
	WritableRoots []string `json:"-"`
	// DefinesHooks means that the file has hooks of its own, beside those of hooks.json.
	DefinesHooks bool `json:"-"`
	// HookTrust holds the tables under hooks.state whole, since they may have fields that we do not know.
	HookTrust map[string]map[string]any `json:"-"`
}

// Pair is the model and effort that the file names. Either may be empty.
func (c Config) Pair() codex.Pair { return codex.Pair{Model: c.Model, Effort: c.Effort} }

// UsesGuardian reports whether Codex sends approvals to Guardian instead of to the user.
func (c Config) UsesGuardian() bool { return c.Reviewer != "" && c.Reviewer != "user" }

// ReadConfig reads Codex's config.toml. A missing file gives the zero Config. So does one
// that Codex would not start with, and then the error says why.
func ReadConfig(h home.Home) (Config, error) {
	text, err := tomlfile.ReadText(h.CodexConfig())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{}, err
	}
	config, err := ParseConfig(text)
	if err != nil {
		return Config{}, hint.With(fmt.Errorf("%s: %w", h.CodexConfig(), err), "correct the file, then run the command again")
	}
	return config, nil
}

// ParseConfig is [ReadConfig] for the text of the file.
func ParseConfig(data []byte) (Config, error) {
	values, err := tomlfile.Values(data)
	text := func(table map[string]any, name string) string {
		value, _ := table[name].(string)
		return value
	}
	events, _ := values["hooks"].(map[string]any)
	c := Config{
		BaseURL: text(values, "openai_base_url"), ChatGPTBaseURL: text(values, "chatgpt_base_url"), Provider: text(values, "model_provider"),
		Model: text(values, "model"), Effort: text(values, "model_reasoning_effort"), Reviewer: text(values, "approvals_reviewer"),
		SandboxMode: text(values, "sandbox_mode"), Permissions: text(values, "default_permissions"),
		ProjectTrust: map[string]string{}, HookTrust: tables(events["state"]),
		DefinesHooks: len(events) > 1 || len(events) == 1 && events["state"] == nil,
	}
	for folder, project := range tables(values["projects"]) {
		c.ProjectTrust[folder] = text(project, "trust_level")
	}
	roots, _ := tables(values)["sandbox_workspace_write"]["writable_roots"].([]any)
	for _, root := range roots {
		c.WritableRoots = append(c.WritableRoots, fmt.Sprint(root))
	}
	return c, err
}

// tables returns the members of a table that are tables themselves.
func tables(value any) map[string]map[string]any {
	members, _ := value.(map[string]any)
	found := map[string]map[string]any{}
	for name, member := range members {
		if table, ok := member.(map[string]any); ok {
			found[name] = table
		}
	}
	return found
}

// SystemFolder holds an administrator's files for Codex.
func SystemFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "OpenAI", "Codex")
	}
	return "/etc/codex"
}
