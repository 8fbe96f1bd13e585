package rollout

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	execTool         = "exec_command"
	requireEscalated = "require_escalated"
)

// A Command is a shell command that the model asked for.
type Command struct {
	Text string
	// Escalated means that it was to run outside the sandbox.
	Escalated bool
}

// A toolCall is one call of a tool by the model. In code mode it is a script, which may use many tools.
type toolCall struct {
	id, name string
	// input is the script, or the JSON of the arguments.
	input    string
	commands []Command
	// plain means that it can start no command but those.
	plain bool
}

func (c toolCall) isScript() bool { return c.name == "exec" }

// readToolCall reads a function_call or a custom_tool_call.
func readToolCall(item gjson.Result) toolCall {
	c := toolCall{id: item.Get("call_id").Str, name: item.Get("name").Str, plain: true}
	c.input = cmp.Or(item.Get("arguments").Str, item.Get("input").Str)
	switch c.name {
	case "exec":
		c.commands, c.plain = readScript(c.input)
	case execTool, "shell", "shell_command":
		// Older versions of Codex have other names for both fields, and take a list of words.
		arguments := gjson.Parse(c.input)
		c.commands = []Command{{
			Text:      cmp.Or(arguments.Get("cmd").Str, CommandText(stringsOf(arguments.Get("command")))),
			Escalated: arguments.Get("sandbox_permissions").Str == requireEscalated || arguments.Get("with_escalated_permissions").Bool(),
		}}
	}
	return c
}

// CommandText returns a command as the model wrote it, without the shell that Codex runs it in.
func CommandText(argv []string) string {
	if len(argv) == 3 && (argv[1] == "-c" || argv[1] == "-lc") {
		return argv[2]
	}
	return strings.Join(argv, " ")
}

// outputHead returns the first text of a tool's output, which starts with Codex's own words.
func outputHead(item gjson.Result) string {
	output := item.Get("output")
	if output.IsArray() {
		output = output.Get("0.text")
	}
	head, _, _ := strings.Cut(output.Str, "\nOutput:")
	return head
}
