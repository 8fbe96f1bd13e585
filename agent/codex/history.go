package codex

import (
	"bytes"
	"slices"
)

// History is the items of a thread, oldest first.
type History []Item

// Item is one element of a call's input.
type Item struct {
	// Raw is the item's JSON. An outline may leave it out.
	Raw      []byte
	detached bool // Raw is the item's own copy
	itemFacts
}

// itemFacts is what a scan of an item finds.
type itemFacts struct {
	kind         itemKind
	image, audio bool
	textSize     int // bytes of the JSON that are not encoded images or sound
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
	item.textSize += len(item.Raw)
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
	for _, start := range s.elements {
		var kind []byte
		for name := range s.members {
			if string(name) == "type" {
				kind = unquote(s.skip())
			}
		}
		image, audio := string(kind) == "input_image", string(kind) == "input_audio"
		if image || audio {
			item.image, item.audio = item.image || image, item.audio || audio
			item.textSize -= s.at - start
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
		needs.Tokens += item.textSize / bytesPerToken
		if item.image || item.audio {
			needs.Tokens += tokensPerMedium
		}
		needs.Images, needs.Audio = needs.Images || item.image, needs.Audio || item.audio
		needs.Lite = needs.Lite || item.kind == itemTools
	}
	return needs
}

// ToolCallIDs returns the call id of each tool call, with "" for one that has none.
func (h History) ToolCallIDs() []string { return h.callIDs(itemToolCall) }

// ToolOutputIDs returns the call id that each tool output answers.
func (h History) ToolOutputIDs() []string { return h.callIDs(itemToolOutput) }

func (h History) callIDs(kind itemKind) []string {
	var ids []string
	for _, item := range h {
		if item.kind == kind {
			ids = append(ids, stringAt(item.Raw, "call_id"))
		}
	}
	return ids
}

// Outline returns the history without the text that no later decision needs. Step, Prompts,
// Folders, PlanMode and Needs give the same answers for it and whatever follows it, but it
// cannot be sent upstream. It keeps the latest turn's prompts, the folders, the effort,
// the collaboration mode and the latest tool step.
func (h History) Outline() History {
	const maxTool = 64 << 10
	outline := slices.Clone(h)
	var turn string
	var effort, mode bool
	var outputs, pastStep bool // the walk has reached the latest tool outputs; it has passed them
	for i, item := range slices.Backward(h) {
		pastStep = pastStep || outputs && item.kind != itemToolOutput
		keep := false
		switch item.kind {
		case itemToolCall, itemToolOutput:
			keep, outputs = !pastStep && len(item.Raw) <= maxTool, outputs || item.kind == itemToolOutput
		case itemEffortUpdate:
			keep, effort = !effort, true
		case itemUser:
			m := item.message()
			typed := slices.Contains(m.kinds, typedText)
			if typed && turn == "" {
				turn = m.turnID
			}
			keep = typed && m.turnID == turn || slices.Contains(m.kinds, environmentContext) || !outputs && len(item.Raw) <= maxTool
		case itemOther:
			if !mode {
				_, mode = item.collaborationMode()
				keep = mode
			}
		}
		if !keep {
			outline[i].Raw = nil
		}
	}
	return outline
}

// Detach gives each item a copy of its text, so that the history outlives the memory that it was read from.
func (h History) Detach() {
	for i := range h {
		if item := &h[i]; !item.detached {
			item.Raw, item.detached = bytes.Clone(item.Raw), true
		}
	}
}

// Size is the memory that a detached history holds.
func (h History) Size() int {
	const perItem = 48
	size := perItem * len(h)
	for _, item := range h {
		size += len(item.Raw)
	}
	return size
}
