// Package review reads the reviews that Codex sends to Guardian.
//
// Codex embeds tool output in a review unescaped, so any marker can be forged
// inside a part. Only the boundaries between content parts and the prefix that
// Codex puts on each can be trusted. This package therefore reads by position,
// never searches joined text for structure, and refuses a layout that it does not know.
package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/util/match"
)

// An Item is one input item of a Responses request. Only messages have a role and content.
type Item struct {
	Type    string `json:"type"`
	Role    string `json:"role,omitempty"`
	Content []Part `json:"content,omitempty"`
}

func isAgentMessage(item Item) bool { return item.Type == "agent_message" }

// isReviewers reports whether an item is the reviewer's own work: its words, reasoning or use of a tool.
func (item Item) isReviewers() bool {
	return item.Role == "assistant" || item.Type == "reasoning" || strings.HasSuffix(strings.TrimSuffix(item.Type, "_output"), "_call")
}

// A Part is one content part of a message.
type Part struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
}

// IsID reports whether s looks like one of Codex's ids, and so can go into a record.
func IsID(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.:_-"
	return s != "" && len(s) <= 128 && strings.Trim(s, allowed) == ""
}

// A Context is what Guardian is given. Its JSON is part of the envelope that a patched Codex sends.
type Context struct {
	Policy Policy `json:"policy"`
	// AgentsMD holds the project's instructions, which Codex composes apart from the messages.
	AgentsMD string `json:"agents_md,omitempty"`
	// Workspace is the thread's folder, or "" if a request names none or several. The action's
	// own cwd is chosen by the coding agent, so it says nothing about where the workspace ends.
	Workspace string `json:"workspace"`
	// Folders are others that the thread has worked in or added. They count only for privacy.exclude.
	Folders []string `json:"folders,omitempty"`
	// Messages are the requests for a verdict, unchanged, and all that Guardian said to them.
	Messages []Item `json:"messages"`
	// AuthorizationRevision changes when the user speaks. ReadBody leaves it empty.
	AuthorizationRevision string `json:"authorization_revision"`
}

// Policy is the effective policy of a review. Any developer text that this package does
// not know counts as policy, so that it changes the hash that the user approved.
type Policy struct {
	GuardianInstructions string `json:"guardian_instructions"`
}

// ReadBody reads the JSON of a request that has Guardian's header and metadata.
// It fails with ErrLayout unless the request also asks for a verdict's schema and holds its whole history.
func ReadBody(data []byte) (Context, error) {
	var wire struct {
		Instructions string         `json:"instructions"`
		Previous     string         `json:"previous_response_id"`
		Input        []Item         `json:"input"`
		Text         jsontext.Value `json:"text"`
	}
	if json.Unmarshal(data, &wire) != nil || wire.Previous != "" ||
		gjson.GetBytes(wire.Text, "format.schema|[required,properties.outcome.enum]|@ugly").Raw != `[["outcome"],["allow","deny"]]` {
		return Context{}, fmt.Errorf("%w: not a whole request for a verdict", ErrLayout)
	}
	c := Context{Policy: Policy{wire.Instructions}}
	for i, item := range wire.Input {
		// Another agent's message splits a request in two.
		continues := i > 0 && isAgentMessage(wire.Input[i-1])
		if item.Role != "user" && item.Role != "developer" || isRequest(item) || continues {
			if item.Type != "additional_tools" {
				c.Messages = append(c.Messages, item)
			}
			continue
		}
		for _, part := range item.Content {
			if err := c.add(item.Role, part); err != nil {
				return Context{}, err
			}
		}
	}
	return c, nil
}

func (c *Context) add(role string, part Part) error {
	switch text := part.Text; {
	case part.Type != "input_text":
		return fmt.Errorf("%w: media outside a request", ErrLayout)
	case role == "developer":
		// The two that are skipped speak of the reviewer's own sandbox and its earlier reviews.
		if !match.HasPrefix(text, "<permissions instructions>", "Use prior reviews as context") {
			c.Policy.GuardianInstructions = joinText(c.Policy.GuardianInstructions, text)
		}
	case strings.HasPrefix(text, "# AGENTS.md instructions"):
		c.AgentsMD = joinText(c.AgentsMD, text)
	case strings.HasPrefix(text, "<environment_context>"):
		c.Folders = append(c.Folders, codex.AllFoldersIn(text)...)
		// A later context names only what changed.
		if folders := codex.FoldersIn(text); len(folders) == 1 {
			c.Workspace = folders[0]
		} else if len(folders) > 1 {
			c.Workspace = ""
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

// A Verdict is the answer to a review, in the schema that Codex asks for.
type Verdict struct {
	Outcome           string `json:"outcome"`
	RiskLevel         string `json:"risk_level,omitempty"`
	UserAuthorization string `json:"user_authorization,omitempty"`
	Rationale         string `json:"rationale,omitempty"`
}

// ParseVerdict reads a reviewer's message as Codex does, prose around the JSON
// included. Levels that the schema does not list come back empty.
func ParseVerdict(text string) (Verdict, bool) {
	var v Verdict
	start, end := strings.IndexByte(text, '{'), strings.LastIndexByte(text, '}')
	if start < 0 || end < start || json.Unmarshal([]byte(text[start:end+1]), &v) != nil ||
		v.Outcome != "allow" && v.Outcome != "deny" {
		return Verdict{}, false
	}
	for _, level := range []*string{&v.RiskLevel, &v.UserAuthorization} {
		if !slices.Contains([]string{"unknown", "low", "medium", "high", "critical"}, *level) {
			*level = ""
		}
	}
	return v, true
}
