// Package record is the log of what jevctl saw and decided: one JSON object a line,
// one file a day. Its types have no field for a prompt, command, path, tool output,
// key or error body, and a figure that was not observed is absent, never zero.
package record

import (
	"time"

	"jevctl/agent/codex"
)

// SchemaVersion is the format that this build writes.
const SchemaVersion = 1

// Kind tells the types of record apart.
type Kind string

// The kinds.
const (
	KindCall   Kind = "call"
	KindReview Kind = "review"
	KindTask   Kind = "task"
	KindHook   Kind = "hook"
)

// Header starts every record. The log fills in what is left empty.
type Header struct {
	SchemaVersion int       `json:"schema_version"`
	Kind          Kind      `json:"kind"`
	Time          time.Time `json:"time"`
}

func (h *Header) header() *Header { return h }

// Record is a *Call, *Review, *Task or *Hook.
type Record interface {
	header() *Header
	kind() Kind
}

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

// Appender is where records go.
type Appender interface {
	// Append never fails: a record that cannot be written is kept for the next try.
	Append(Record)
	// Commit returns nil only once the record is on the disk, and does not keep it otherwise.
	Commit(Record) error
}

// Usage is the tokens of one response.
type Usage = codex.Usage

// JevUse is one request to Jev. It stands on the one record that caused the request.
type JevUse struct {
	JevInputTokens  *int64   `json:"jev_input_tokens,omitzero"`
	JevOutputTokens *int64   `json:"jev_output_tokens,omitzero"`
	JevLatencyMS    *float64 `json:"jev_latency_ms,omitzero"`
}

// Millis is d as records hold it.
func Millis(d time.Duration) *float64 { return new(float64(d.Microseconds()) / 1000) }
