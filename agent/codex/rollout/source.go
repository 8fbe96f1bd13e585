package rollout

import "github.com/tidwall/gjson"

// Interactive reports whether a person started the thread in a client that shows
// a hook's messages. `codex exec` and Codex's MCP server show none.
func (f File) Interactive() bool {
	var source string
	err := f.eachLine(func(line []byte) bool {
		source = gjson.GetBytes(line, "payload.source").Str
		return false
	})
	return err == nil && source != "exec" && source != "mcp"
}
