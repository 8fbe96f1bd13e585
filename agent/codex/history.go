package codex

import (
	"bytes"
	"html"
	"slices"
	"strings"
)

// History is the items of a thread, oldest first.
type History []Item

// Item is one element of a call's input.
type Item struct {
	// Raw is the item's JSON.
	Raw []byte

	kind         itemKind
	image, audio bool
	media        int // bytes of Raw that are encoded images or sound
}

type itemKind uint8

const (
	itemOther itemKind = iota
	itemTools
	itemUser // typed by the user, or injected by Codex in the user's role
	itemAssistant
	itemToolCall
	itemToolOutput
	itemEffortUpdate
	itemCompaction
)

// maxItems bounds the memory that a body of tiny items can claim.
const maxItems = 200_000

// ReadItem reads one item, such as a line of a rollout holds. The item refers to raw.
func ReadItem(raw []byte) Item { return readItem(&scanner{text: raw}) }

func readHistory(s *scanner) History {
	history := make(History, 0, 32)
	for range s.elements {
		if history = append(history, readItem(s)); len(history) > maxItems {
			s.fail()
		}
	}
	return history
}

func readItem(s *scanner) Item {
	var item Item
	var kind, role []byte
	s.peek()
	start := s.at
	for name := range s.members {
		switch string(name) {
		case "type":
			if kind != nil {
				s.fail()
			}
			kind = unquote(s.skip())
		case "role":
			role = unquote(s.skip())
		case "content", "output":
			item.readParts(s)
		}
	}
	item.Raw = s.text[start:s.at]
	switch string(kind) {
	case "additional_tools":
		item.kind = itemTools
	case "message", "":
		switch string(role) {
		case "user":
			item.kind = itemUser
		case "assistant":
			item.kind = itemAssistant
		}
	case "function_call", "custom_tool_call", "local_shell_call", "tool_search_call":
		item.kind = itemToolCall
	case "function_call_output", "custom_tool_call_output", "tool_search_output":
		item.kind = itemToolOutput
	case "configuration_update":
		item.kind = itemEffortUpdate
	case "compaction":
		item.kind = itemCompaction
	}
	return item
}

func (item *Item) readParts(s *scanner) {
	for start := range s.elements {
		var kind []byte
		for name := range s.members {
			if string(name) == "type" {
				kind = unquote(s.skip())
			}
		}
		image, audio := string(kind) == "input_image", string(kind) == "input_audio"
		if image || audio {
			item.image, item.audio = item.image || image, item.audio || audio
			item.media += s.at - start
		}
	}
}

// Needs is what a model must support to take a call.
type Needs struct {
	// Tokens errs on the high side.
	Tokens        int
	Images, Audio bool
	// Lite is the body shape that holds its tools and instructions as items.
	Lite        bool
	Verbosity   bool
	ServiceTier string
}

// Needs is the part of a call's needs that follows from its history.
func (h History) Needs() Needs {
	const bytesPerToken, tokensPerMedium = 3, 3000
	var needs Needs
	for _, item := range h {
		needs.Tokens += (len(item.Raw) - item.media) / bytesPerToken
		if item.media > 0 {
			needs.Tokens += tokensPerMedium
		}
		needs.Images, needs.Audio = needs.Images || item.image, needs.Audio || item.audio
		needs.Lite = needs.Lite || item.kind == itemTools
	}
	return needs
}

// Size is the history's length in bytes.
func (h History) Size() int {
	size := 0
	for _, item := range h {
		size += len(item.Raw)
	}
	return size
}

// Folders lists each working folder that the thread has had.
func (h History) Folders() []string {
	var folders []string
	for _, item := range h {
		if item.kind != itemUser {
			continue
		}
		for _, text := range item.message().parts("environments.environment_context") {
			for _, after := range strings.Split(text, "<cwd>")[1:] {
				cwd, _, _ := strings.Cut(after, "</cwd>")
				folders = append(folders, html.UnescapeString(cwd))
			}
		}
	}
	return folders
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

// message is an item in the user's role, with Codex's note of where each part came from.
type message struct {
	turnID  string
	content []byte
	kinds   []string
}

func (item Item) message() message {
	var m message
	s := scanner{text: item.Raw}
	for name := range s.members {
		switch string(name) {
		case "content":
			m.content = s.skip()
		case "internal_chat_message_metadata_passthrough":
			note := s.skip()
			m.turnID = string(unquote(member(note, "turn_id")))
			kinds := scanner{text: member(note, "content_item_kinds")}
			for range kinds.elements {
				m.kinds = append(m.kinds, kinds.string())
			}
		}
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
	var found [][]byte
	s := scanner{text: content}
	for range s.elements {
		found = append(found, member(s.skip(), "text"))
	}
	return found
}
