package cli

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/go-json-experiment/json/jsontext"
)

// Account is Codex's login.
type Account struct {
	// Type is "chatgpt", "apiKey" or another provider's; empty if logged out.
	Type string
}

// Account reads the login without refreshing its token.
func (s *AppServer) Account(ctx context.Context) (Account, error) {
	var reply struct{ Account Account }
	err := s.Call(ctx, "account/read", struct{}{}, &reply)
	return reply.Account, err
}

// Requirements are the limits that an administrator put on Codex, as far as
// they bear on jevctl.
type Requirements struct {
	AllowManagedHooksOnly bool `json:"allowManagedHooksOnly"`
	AutoReview            struct {
		RequiredOnModels []string `json:"requiredOnModels"`
	} `json:"autoReview"`
}

// Requirements returns nil if Codex is unmanaged. A value that is not nil means
// that requirements exist, even when none of its fields is set.
func (s *AppServer) Requirements(ctx context.Context) (*Requirements, error) {
	var reply struct{ Requirements *Requirements }
	err := s.Call(ctx, "configRequirements/read", nil, &reply)
	return reply.Requirements, err
}

// Hook is one hook as Codex sees it.
type Hook struct {
	// Key names the hook's table under hooks.state in Codex's config.
	Key string `json:"key"`
	// Event is in camel case, such as "sessionStart".
	Event       string `json:"eventName"`
	Command     string `json:"command"`
	Enabled     bool   `json:"enabled"`
	CurrentHash string `json:"currentHash"`
	// Trust is "trusted", "managed", "untrusted" or "modified".
	Trust string `json:"trustStatus"`
}

// Runs reports whether Codex would run the hook.
func (h Hook) Runs() bool { return h.Enabled && (h.Trust == "trusted" || h.Trust == "managed") }

// Hooks lists the hooks of a thread started in dir, and the problems that Codex
// had in loading them.
func (s *AppServer) Hooks(ctx context.Context, dir string) (hooks []Hook, problems []string, err error) {
	var reply struct {
		Data []struct {
			Hooks    []Hook
			Warnings []string
			Errors   []struct{ Path, Message string }
		}
	}
	if err := s.Call(ctx, "hooks/list", map[string][]string{"cwds": {dir}}, &reply); err != nil {
		return nil, nil, err
	}
	for _, entry := range reply.Data {
		hooks = append(hooks, entry.Hooks...)
		problems = append(problems, entry.Warnings...)
		for _, e := range entry.Errors {
			problems = append(problems, fmt.Sprintf("%s: %s", e.Path, e.Message))
		}
	}
	return hooks, problems, nil
}

// Shell is the one through which Codex runs hooks. It is the account's, whatever SHELL says.
type Shell struct {
	// Name is "bash", "zsh", "sh", "powershell" or "cmd".
	Name, Path string
}

// Shell asks Codex which it uses on this machine.
func (s *AppServer) Shell(ctx context.Context) (Shell, error) {
	var reply struct{ Shell Shell }
	err := s.Call(ctx, "environment/info", jsontext.Value(`{"environmentId":"local"}`), &reply)
	return reply.Shell, err
}

// Command returns the unstarted command by which Codex would run a hook's command line.
func (s Shell) Command(ctx context.Context, line string) *exec.Cmd {
	switch s.Name {
	case "powershell":
		return exec.CommandContext(ctx, s.Path, "-NoProfile", "-Command", line)
	case "cmd":
		cmd := exec.CommandContext(ctx, s.Path, "/c", line)
		passVerbatim(cmd, line)
		return cmd
	}
	return exec.CommandContext(ctx, s.Path, "-c", line)
}
