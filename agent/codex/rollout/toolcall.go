package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/review"
	"jevctl/agent/util/match"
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

// The patterns for the JavaScript that the model gives to Codex's exec tool. All but the
// first apply to a script in which each string has been replaced by # and its number.
const (
	// A template counts as a string if it only inserts variables and their fields.
	jsStringOrComment = `//[^\n\r\x{2028}\x{2029}]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` +
		"`(?:[^`\\\\$]|\\\\(?s:.)|\\$+[^{`\\\\$]|\\$\\{[\\w.+ ]*\\})*`|[#@]"
	jsToolUse = `\btools\.(\w+)\(([^()]*)\)`
	jsField   = `(\w+|#\d+)\s*:\s*(#\d+|[\d_]+|true|false|null|\[(?:#\d+|[\s,])*\])\s*[,}]`
)

// onlyAwaitsAndPrints judges a script in which each use of a tool has also been replaced, by @.
func onlyAwaitsAndPrints(code string) bool {
	const (
		// What is printed calls nothing but JSON.stringify, with no replacer. No operand follows another,
		// which could be a tagged template, and keys are plain names, since toJSON is called with its key.
		operand = `\s*(?:#\d+|\w+(?:\??\.\w+|\[\w+\])*)\s*`
		sum     = operand + `(?:(?:\+|\?\?)` + operand + `)*`
		member  = `\s*(?:\w+\s*:|\.\.\.)?` + sum
		data    = `(?:` + sum + `|\s*\{` + member + `(?:,` + member + `)*\}\s*)`
		output  = `text\((?:` + data + `|JSON\.stringify\(` + data + `(?:,\s*null,\s*\d)?\))\)`

		use   = `await\s+(?:@|Promise\.all(?:Settled)?\(\s*\[[@\s,]*\]\s*\))`
		shown = `text\(\s*(?:` + use + `|JSON\.stringify\(` + use + `\))\s*\)`

		// A loop may only print.
		body      = `\s*(?:` + output + `|\{[\s;]*(?:` + output + `[\s;]*)*\})`
		names     = `(?:\w+|[\[(][\w\s,]*[\])])`
		forOf     = `for\s*\((?:const|let)\s+` + names + `\s+of\s+\w+(?:\.entries\(\))?\)`
		forIndex  = `for\s*\(let\s+\w+\s*=\s*0;\s*\w+\s*<\s*\w+\.length;\s*\w+\+\+\)`
		loop      = `(?:` + forOf + `|` + forIndex + `)` + body + `|\w+\.forEach\(\s*` + names + `\s*=>` + body + `\s*\)`
		statement = `(?:(?:(?:const|let)\s+` + names + `\s*=\s*)?` + use + `|` + shown + `|` + output + `|` + loop + `)`
	)
	return match.Whole(`[\s;]*(?:`+statement+`[\s;]*)*`, code)
}

// readScript returns the commands that a script spells out. Plain means that those are all that it
// can start: it awaits each tool once, with literal arguments, and otherwise only prints.
func readScript(source string) (commands []Command, plain, parallel bool) {
	toolUse, field := match.Regexp(jsToolUse), match.Regexp(jsField)
	var quoted []string
	code := match.Regexp(jsStringOrComment).ReplaceAllStringFunc(source, func(token string) string {
		switch token[0] {
		case '/':
			return " "
		case '#', '@': // not to be taken for the marks that stand in for strings and tools
			return "?"
		}
		quoted = append(quoted, token[1:len(token)-1])
		return "#" + strconv.Itoa(len(quoted)-1) + " "
	})
	spelling := func(token string) string {
		if i, err := strconv.Atoi(strings.TrimPrefix(token, "#")); err == nil && token[0] == '#' {
			return quoted[i]
		}
		return token
	}
	literal := true
	code = toolUse.ReplaceAllStringFunc(code, func(use string) string {
		parts := toolUse.FindStringSubmatch(use)
		fields := map[string]string{}
		for _, pair := range field.FindAllStringSubmatch(parts[2], -1) {
			name := spelling(pair[1])
			fields[name], literal = spelling(pair[2]), literal && !strings.Contains(name, `\`)
		}
		// A patch is one string.
		literal = literal && strings.Trim(field.ReplaceAllString(parts[2], ""), "{}#0123456789 \t\r\n") == ""
		if parts[1] == review.ToolExec {
			commands = append(commands, Command{unescape(fields["cmd"]), fields["sandbox_permissions"] == requireEscalated})
		}
		return "@"
	})
	return commands, literal && onlyAwaitsAndPrints(code), strings.Contains(code, "Promise")
}

// unescape returns the text of a JavaScript string, given what stands between its quotes.
func unescape(quoted string) string {
	var text strings.Builder
	for quoted != "" {
		r, _, rest, err := strconv.UnquoteChar(quoted, 0)
		if err != nil { // an escaped quote, or another character that stands for itself
			r, rest = rune(quoted[1]), quoted[2:]
		}
		text.WriteRune(r)
		quoted = rest
	}
	return text.String()
}
