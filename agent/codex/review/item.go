// Package review reads the reviews that Codex sends to Guardian.
//
// Codex embeds tool output in a review unescaped, so any marker can be forged
// inside a part. Only the boundaries between content parts and the prefix that
// Codex puts on each can be trusted. This package therefore reads by position,
// never searches joined text for structure, and refuses a layout that it does not know.
package review

import "strings"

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
