package record

// Hook is the metadata of one hook event.
type Hook struct {
	Header
	TaskID string `json:"task_id,omitzero"`
	Event  string `json:"event"`
}

func (*Hook) kind() Kind { return KindHook }
