package rollout

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The patterns for the JavaScript that the model gives to Codex's exec tool. All but the
// first apply to a script in which each string has been replaced by # and its number.
var scriptSyntax = sync.OnceValue(func() (s struct{ stringOrComment, toolUse, field, plain *regexp.Regexp }) {
	const (
		literal   = `(?:#\d+|[\d_]+|true|false|null|\[(?:#\d+|[\s,])*\])`
		value     = `(?:await\s+@|#\d+|\w+(?:\.\w+)?|JSON\.stringify\(\w+(?:\.\w+)?\))`
		statement = `(?:(?:(?:const|let)\s+\w+\s*=\s*)?await\s+@|text\(\s*(?:` + value + `|JSON\.stringify\(await\s+@\))\s*\))`
	)
	s.stringOrComment = regexp.MustCompile(`//[^\n\r\x{2028}\x{2029}]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` +
		"`(?:[^`\\\\$]|\\\\(?s:.)|\\$+[^{`\\\\$])*`|[#@]")
	s.toolUse = regexp.MustCompile(`\btools\.(\w+)\(([^()]*)\)`)
	s.field = regexp.MustCompile(`(\w+|#\d+)\s*:\s*(` + literal + `)\s*[,}]`)
	s.plain = regexp.MustCompile(`^[\s;]*(?:` + statement + `[\s;]*)*$`)
	return s
})

// readScript returns the commands that a script spells out. Plain means that those are all that it
// can start: it awaits one tool after another, with literal arguments, and otherwise only prints.
func readScript(source string) (commands []Command, plain bool) {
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
		if match[1] == execTool {
			commands = append(commands, Command{unescape(fields["cmd"]), fields["sandbox_permissions"] == requireEscalated})
		}
		return "@"
	})
	return commands, literal && syntax.plain.MatchString(code)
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
