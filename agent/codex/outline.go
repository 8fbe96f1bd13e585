package codex

import (
	"bytes"
	"slices"
)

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
