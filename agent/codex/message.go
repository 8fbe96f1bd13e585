package codex

import (
	"bytes"
	"html"
	"slices"
	"strings"
)

// Folders lists each folder that the thread has worked in or added.
func (h History) Folders() []string {
	var folders []string
	for _, item := range h {
		if item.kind != itemUser {
			continue
		}
		for _, text := range item.message().parts(environmentContext) {
			folders = append(folders, AllFoldersIn(text)...)
		}
	}
	return folders
}

// FoldersIn lists the working folders that one environment context names.
func FoldersIn(context string) []string { return tagged(context, "cwd") }

// AllFoldersIn is FoldersIn with the workspace's roots, among which are those of --add-dir.
func AllFoldersIn(context string) []string {
	return append(FoldersIn(context), tagged(context, "root")...)
}

func tagged(context, tag string) []string {
	var values []string
	for _, after := range strings.Split(context, "<"+tag+">")[1:] {
		value, _, _ := strings.Cut(after, "</"+tag+">")
		values = append(values, html.UnescapeString(value))
	}
	return values
}

// Prompts returns what the user typed in one turn: the request, then any steering.
func (h History) Prompts(turnID string) []string {
	var prompts []string
	for _, item := range slices.Backward(h) {
		if item.kind != itemUser {
			continue
		}
		m := item.message()
		if typed := m.parts(typedText); len(typed) > 0 {
			if m.turnID != turnID {
				break
			}
			prompts = append(prompts, ownWords(strings.Join(typed, "\n")))
		}
	}
	slices.Reverse(prompts)
	return prompts
}

// ownWords leaves out what Codex joins to a prompt and marks as typed all the same: the
// text piped into `codex exec` after it, and an editor's open files and selection before it.
func ownWords(prompt string) string {
	const editorContext, request = "# Context from my IDE setup:", "## My request for Codex:"
	if i := strings.LastIndex(prompt, request); i >= 0 && strings.HasPrefix(strings.TrimSpace(prompt), editorContext) {
		prompt = strings.TrimLeft(prompt[i+len(request):], "\r\n")
	}
	prompt, _, _ = strings.Cut(prompt, "\n\n<stdin>\n")
	return prompt
}

// typedText marks what a person wrote. Codex also gives the user's role to AGENTS.md and other context.
const typedText = "user.text"

// environmentContext marks Codex's description of the working folders.
const environmentContext = "environments.environment_context"

// message is an item in the user's role, with Codex's note of where each part came from.
type message struct {
	turnID  string
	content []byte
	kinds   []string
}

func (item Item) message() message {
	values := fields(item.Raw)
	note := values["internal_chat_message_metadata_passthrough"]
	m := message{turnID: stringAt(note, "turn_id"), content: values["content"]}
	for _, kind := range elements(member(note, "content_item_kinds")) {
		m.kinds = append(m.kinds, stringAt(kind))
	}
	return m
}

// parts returns the texts of one kind.
func (m message) parts(kind string) []string {
	if !slices.Contains(m.kinds, kind) {
		return nil
	}
	var found []string
	for i, text := range texts(m.content) {
		if i < len(m.kinds) && m.kinds[i] == kind {
			found = append(found, string(unquote(text)))
		}
	}
	return found
}

// texts returns, still quoted, the text of each part of a content or output, which may also be one string.
func texts(content []byte) [][]byte {
	if bytes.HasPrefix(content, []byte(`"`)) {
		return [][]byte{content}
	}
	parts := elements(content)
	for i, part := range parts {
		parts[i] = member(part, "text")
	}
	return parts
}

// PlanMode reports whether Codex's latest word on the collaboration mode turns plan mode on.
func (h History) PlanMode() bool {
	for _, item := range slices.Backward(h) {
		if mode, ok := item.collaborationMode(); ok {
			return bytes.HasPrefix(bytes.TrimSpace(mode), []byte("# Plan Mode"))
		}
	}
	return false
}

// collaborationMode returns what the item says of the mode, if it is Codex's word on that.
func (item Item) collaborationMode() (mode []byte, ok bool) {
	tag := []byte("<collaboration_mode>")
	if item.kind != itemOther || !bytes.Contains(item.Raw, tag) || stringAt(item.Raw, "role") != "developer" {
		return nil, false
	}
	for _, text := range texts(member(item.Raw, "content")) {
		if mode, ok := bytes.CutPrefix(unquote(text), tag); ok {
			return mode, true
		}
	}
	return nil, false
}

// HasReplies reports whether the model has said anything in the thread yet, or was interrupted while it only called tools.
func (h History) HasReplies() bool {
	called := false
	for _, item := range h {
		if item.kind == itemAssistant || item.kind == itemCompaction || called && item.kind == itemUser {
			return true
		}
		called = called || item.kind == itemToolCall
	}
	return false
}
