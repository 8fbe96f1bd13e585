package record

// Hook is the metadata of an approval request that Codex showed to our hook,
// which always abstains.
type Hook struct {
	Header
	// TaskID is absent inside a sub-agent, whose hooks do not name their task.
	TaskID         string `json:"task_id,omitzero"`
	SessionID      string `json:"session_id,omitzero"`
	Event          string `json:"event"`
	ToolName       string `json:"tool_name,omitzero"`
	PermissionMode string `json:"permission_mode,omitzero"`
}

func (*Hook) kind() Kind { return KindHook }
