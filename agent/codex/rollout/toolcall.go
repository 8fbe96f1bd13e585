package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/review"
)

const requireEscalated = "require_escalated"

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
	// parallel means that it may use several tools at once.
	parallel bool
}

func (c toolCall) isScript() bool { return c.name == "exec" }

func (c toolCall) argument(name string) string { return gjson.Get(c.input, name).String() }

// uses reports whether the call is of a tool whose name starts with one of these, or its script names one.
func (c toolCall) uses(tools ...string) bool {
	return slices.ContainsFunc(tools, func(tool string) bool {
		return strings.HasPrefix(c.name, tool) || c.isScript() && strings.Contains(c.input, "tools."+tool)
	})
}

// readToolCall reads a function_call or a custom_tool_call.
func readToolCall(e entry) toolCall {
	c := toolCall{id: e.get("call_id").Str, name: e.get("name").Str, plain: true}
	c.input = cmp.Or(e.get("arguments").Str, e.get("input").Str)
	switch c.name {
	case "exec":
		c.commands, c.plain, c.parallel = readScript(c.input)
	case review.ToolExec, "shell", "shell_command":
		// Older versions of Codex have other names for both fields, and take a list of words.
		arguments := gjson.Parse(c.input)
		c.commands = []Command{{
			Text:      cmp.Or(arguments.Get("cmd").Str, commandText(stringsOf(arguments.Get("command")))),
			Escalated: arguments.Get("sandbox_permissions").Str == requireEscalated || arguments.Get("with_escalated_permissions").Bool(),
		}}
	}
	return c
}

// commandText returns a command as the model wrote it, without the shell that Codex runs it in.
func commandText(argv []string) string {
	if len(argv) == 3 && (argv[1] == "-c" || argv[1] == "-lc") {
		return argv[2]
	}
	return strings.Join(argv, " ")
}

// outputHead returns the first text of a tool's output, which starts with Codex's own words.
func outputHead(e entry) string {
	output := e.get("output")
	if output.IsArray() {
		output = output.Get("0.text")
	}
	head, _, _ := strings.Cut(output.Str, "\nOutput:")
	return head
}
