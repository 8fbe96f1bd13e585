package rollout

import "github.com/tidwall/gjson"

// Interactive reports whether a person started the thread in a client that shows
// a hook's messages. `codex exec` and Codex's MCP server show none.
func (f File) Interactive() bool {
	source, err := f.sessionField("source")
	return err == nil && source != "exec" && source != "mcp"
}

// CodeReview reports whether the thread is the one that `codex review` or /review starts.
func (f File) CodeReview() bool {
	kind, _ := f.sessionField("source.subagent")
	return kind == "review"
}

// OnOtherProvider reports whether the thread is known to call a provider other than Codex's own.
func (f File) OnOtherProvider() bool {
	provider, _ := f.sessionField("model_provider")
	return provider != "" && provider != "openai"
}

func (f File) sessionField(name string) (value string, err error) {
	err = f.eachLine(func(line []byte) bool {
		value = gjson.GetBytes(line, "payload."+name).Str
		return false
	})
	return value, err
}
