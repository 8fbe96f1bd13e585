package installer

import (
	"fmt"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
)

// CodexConfig is the part of Codex's config that bears on jevctl. The tags are the names that its app-server uses.
type CodexConfig struct {
	BaseURL     string `json:"openai_base_url"`
	Provider    string `json:"model_provider"`
	Reviewer    string `json:"approvals_reviewer"`
	SandboxMode string `json:"sandbox_mode"`
	Permissions string `json:"default_permissions"`

	definesHooks bool
	// trust is kept whole, since its tables are compared with fields that we do not know.
	trust map[string]map[string]any
}

// ReadCodexConfig reads Codex's config.toml, which may be absent.
func ReadCodexConfig(h home.Home) (CodexConfig, error) {
	_, values, err := readTOML(h.CodexConfig())
	text := func(name string) string {
		value, _ := values[name].(string)
		return value
	}
	events, _ := values["hooks"].(map[string]any)
	return CodexConfig{
		BaseURL: text(baseURLName), Provider: text("model_provider"), Reviewer: text("approvals_reviewer"),
		SandboxMode: text("sandbox_mode"), Permissions: text("default_permissions"),
		definesHooks: len(events) > 1 || len(events) == 1 && events["state"] == nil,
		trust:        trustTables(values),
	}, err
}

func readTOML(path string) (text []byte, values map[string]any, err error) {
	if text, err = plan.Read(path); err != nil {
		return nil, nil, err
	}
	if values, err = tomledit.Decode(text); err != nil {
		return nil, nil, hint.With(fmt.Errorf("%s: %w", path, err), "correct the file, then run the command again")
	}
	return text, values, nil
}
