package codex

import (
	"bytes"
	"slices"
)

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

// HasReplies reports whether the model has said anything in the thread yet.
func (h History) HasReplies() bool {
	return slices.ContainsFunc(h, func(item Item) bool { return item.kind == itemAssistant || item.kind == itemCompaction })
}
