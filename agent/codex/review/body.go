package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex"
)

// A Body is Guardian's model request, taken apart.
type Body struct {
	// Policy is Guardian's instructions. Any developer text that this package does not
	// know counts as policy, so that it changes the hash that the user approved.
	Policy   string
	AgentsMD string
	// Workspace is the thread's folder, or "" if the request names none or several.
	Workspace string
	// Folders are all that the thread has worked in or added.
	Folders []string
	// Messages are the requests for a verdict, and all that Guardian said to them.
	Messages []Item
}

// ReadBody reads the JSON of a request that has Guardian's header and metadata.
// It fails with ErrLayout unless the request also asks for a verdict's schema and holds its whole history.
func ReadBody(data []byte) (Body, error) {
	var wire struct {
		Instructions string `json:"instructions"`
		Previous     string `json:"previous_response_id"`
		Input        []Item `json:"input"`
		Text         struct {
			Format struct {
				Schema verdictSchema `json:"schema"`
			} `json:"format"`
		} `json:"text"`
	}
	if json.Unmarshal(data, &wire) != nil || wire.Previous != "" || !wire.Text.Format.Schema.known() {
		return Body{}, fmt.Errorf("%w: not a whole request for a verdict", ErrLayout)
	}
	b := Body{Policy: wire.Instructions}
	for i, item := range wire.Input {
		// Another agent's message splits a request in two.
		continues := i > 0 && isAgentMessage(wire.Input[i-1])
		if item.Role != "user" && item.Role != "developer" || isRequest(item) || continues {
			if item.Type != "additional_tools" {
				b.Messages = append(b.Messages, item)
			}
			continue
		}
		for _, part := range item.Content {
			if err := b.addContext(item.Role, part); err != nil {
				return Body{}, err
			}
		}
	}
	return b, nil
}

func (b *Body) addContext(role string, part Part) error {
	switch text := part.Text; {
	case part.Type != "input_text":
		return fmt.Errorf("%w: media outside a request", ErrLayout)
	case role == "developer":
		// The two that are skipped speak of the reviewer's own sandbox and its earlier reviews.
		if !hasAnyPrefix(text, "<permissions instructions>", "Use prior reviews as context") {
			b.Policy = joinText(b.Policy, text)
		}
	case strings.HasPrefix(text, "# AGENTS.md instructions"):
		b.AgentsMD = joinText(b.AgentsMD, text)
	case strings.HasPrefix(text, "<environment_context>"):
		b.Folders = append(b.Folders, codex.AllFoldersIn(text)...)
		// A later context names only what changed.
		if folders := codex.FoldersIn(text); len(folders) == 1 {
			b.Workspace = folders[0]
		} else if len(folders) > 1 {
			b.Workspace = ""
		}
	default:
		return fmt.Errorf("%w: a user message that is neither context nor a request", ErrLayout)
	}
	return nil
}

func joinText(a, b string) string {
	if a == "" {
		return b
	}
	return a + "\n\n" + b
}

type verdictSchema struct {
	Required   []string `json:"required"`
	Properties struct {
		Outcome struct {
			Enum []string `json:"enum"`
		} `json:"outcome"`
	} `json:"properties"`
}

func (s verdictSchema) known() bool {
	return slices.Equal(s.Required, []string{"outcome"}) && slices.Equal(s.Properties.Outcome.Enum, []string{"allow", "deny"})
}
