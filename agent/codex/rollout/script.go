package rollout

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"jevctl/agent/codex/review"
)

// The patterns for the JavaScript that the model gives to Codex's exec tool. All but the
// first apply to a script in which each string has been replaced by # and its number.
var scriptSyntax = sync.OnceValue(func() (s struct{ stringOrComment, toolUse, field, plain *regexp.Regexp }) {
	const (
		literal = `(?:#\d+|[\d_]+|true|false|null|\[(?:#\d+|[\s,])*\])`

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
	// A template counts as a string if it only inserts variables and their fields.
	s.stringOrComment = regexp.MustCompile(`//[^\n\r\x{2028}\x{2029}]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` +
		"`(?:[^`\\\\$]|\\\\(?s:.)|\\$+[^{`\\\\$]|\\$\\{[\\w.+ ]*\\})*`|[#@]")
	s.toolUse = regexp.MustCompile(`\btools\.(\w+)\(([^()]*)\)`)
	s.field = regexp.MustCompile(`(\w+|#\d+)\s*:\s*(` + literal + `)\s*[,}]`)
	s.plain = regexp.MustCompile(`^[\s;]*(?:` + statement + `[\s;]*)*$`)
	return s
})

// readScript returns the commands that a script spells out. Plain means that those are all that it
// can start: it awaits each tool once, with literal arguments, and otherwise only prints.
func readScript(source string) (commands []Command, plain, parallel bool) {
	syntax := scriptSyntax()
	var quoted []string
	code := syntax.stringOrComment.ReplaceAllStringFunc(source, func(token string) string {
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
	code = syntax.toolUse.ReplaceAllStringFunc(code, func(use string) string {
		match := syntax.toolUse.FindStringSubmatch(use)
		fields := map[string]string{}
		for _, field := range syntax.field.FindAllStringSubmatch(match[2], -1) {
			name := spelling(field[1])
			fields[name], literal = spelling(field[2]), literal && !strings.Contains(name, `\`)
		}
		// A patch is one string.
		literal = literal && strings.Trim(syntax.field.ReplaceAllString(match[2], ""), "{}#0123456789 \t\r\n") == ""
		if match[1] == review.ToolExec {
			commands = append(commands, Command{unescape(fields["cmd"]), fields["sandbox_permissions"] == requireEscalated})
		}
		return "@"
	})
	return commands, literal && syntax.plain.MatchString(code), strings.Contains(code, "Promise")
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
