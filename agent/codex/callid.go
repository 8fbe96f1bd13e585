package codex

// ToolCallIDs returns the call id of each tool call, with "" for one that has none.
func (h History) ToolCallIDs() []string { return h.callIDs(itemToolCall) }

// ToolOutputIDs returns the call id that each tool output answers.
func (h History) ToolOutputIDs() []string { return h.callIDs(itemToolOutput) }

func (h History) callIDs(kind itemKind) []string {
	var ids []string
	for _, item := range h {
		if item.kind == kind {
			ids = append(ids, string(unquote(member(item.Raw, "call_id"))))
		}
	}
	return ids
}
