package shell

import (
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/util/match"
)

const maxScriptBytes = 16 << 10

// A position is where a command stands in its script.
type position struct {
	// always means that the script's own shell runs it, whatever the earlier commands returned.
	always bool
	// piped means that its input is another command's output.
	piped bool
}

// script reads a shell script. It accepts only simple commands joined by ";",
// "&&", "||" and "|", in the spelling that sh, bash and zsh all read alike.
func (r *reader) script(text string) {
	if len(text) > maxScriptBytes {
		r.unreadable("the script is longer than %d KiB", maxScriptBytes>>10)
		return
	}
	// The parser drops NUL and takes CR for a space, where a shell keeps both in a name.
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		r.unreadable("the script holds a control character")
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		r.unreadable("the script does not parse")
		return
	}
	for _, statement := range file.Stmts {
		r.statement(statement, position{always: true})
	}
	// Shells disagree with the parser, and with each other, on a backslash in a comment or before a line break.
	if r.backslashes != strings.Count(text, `\`) || strings.Contains(text, "\\\n") {
		r.unreadable("the script holds a backslash that the shell would act on")
	}
}

func (r *reader) statement(s *syntax.Stmt, at position) {
	if s.Background || s.Coprocess {
		r.unreadable("the script leaves a command running")
	}
	for _, redirect := range s.Redirs {
		r.redirect(redirect)
	}
	switch c := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		pipe := c.Op == syntax.Pipe || c.Op == syntax.PipeAll
		r.statement(c.X, position{always: at.always && !pipe, piped: at.piped})
		r.statement(c.Y, position{piped: pipe})
	case *syntax.CallExpr:
		if len(c.Assigns) > 0 {
			r.unreadable("the script sets a variable")
		}
		if words, ok := r.words(c.Args...); ok && len(words) > 0 {
			r.call(words, at)
		}
	default:
		r.unreadable("the script is more than a list of simple commands")
	}
}

func (r *reader) redirect(redirect *syntax.Redirect) {
	targets, ok := r.words(redirect.Word)
	if !ok {
		return
	}
	op, from := redirect.Op, redirect.N
	output := from == nil || from.Value == "1" || from.Value == "2"
	switch target := targets[0]; {
	case output && op == syntax.DplOut && (target.Text == "1" || target.Text == "2"):
	case !output || op != syntax.RdrOut && op != syntax.AppOut:
		r.unreadable("the script has a redirection other than plain output")
	case target.Text == "/dev/null":
	case target.Glob:
		r.unreadable("a pattern stands for an output file")
	case !r.sandboxed:
		r.unreadable("the script writes to the file %q", target.Text)
	default:
		if target.Role = Overwritten; op == syntax.AppOut {
			target.Role = Created
		}
		r.Calls = append(r.Calls, Call{Args: []Arg{target}})
	}
}

// words removes quotes, and notes a leading "~" and each "*". Any other expansion cannot be read.
func (r *reader) words(words ...*syntax.Word) (args []Arg, ok bool) {
	for _, word := range words {
		bare, quoted, text, ok := spell(word)
		arg := Arg{Text: text, Home: strings.HasPrefix(word.Lit()+"/", "~/"), Glob: strings.Contains(bare, "*")}
		if arg.Home {
			bare = bare[1:]
		}
		if !ok || !plain(bare) || arg.Glob && !simplePattern(text, bare, quoted) {
			r.unreadable("the script has a substitution, variable or pattern that only the shell can resolve")
			return nil, false
		}
		r.backslashes += strings.Count(quoted, `\`)
		args = append(args, arg)
	}
	return args, true
}

// spell returns a word's unquoted characters, its quoted ones, and all of them in order.
func spell(word *syntax.Word) (bare, quoted, text string, ok bool) {
	afterSingle := false
	for _, part := range word.Parts {
		var value string
		switch p := part.(type) {
		case *syntax.Lit:
			bare, text, afterSingle = bare+p.Value, text+p.Value, false
			continue
		case *syntax.SglQuoted:
			// zsh has an option that reads 'a''b' as a'b.
			if p.Dollar || afterSingle {
				return "", "", "", false
			}
			value, afterSingle = p.Value, true
		case *syntax.DblQuoted:
			value, afterSingle = (&syntax.Word{Parts: p.Parts}).Lit(), false
			if p.Dollar || value == "" && len(p.Parts) > 0 || strings.ContainsAny(value, "$`\"") ||
				strings.Contains(value, `\\`) || strings.Contains(value, `\!`) {
				return "", "", "", false
			}
		default:
			return "", "", "", false
		}
		quoted, text = quoted+value, text+value
	}
	return bare, quoted, text, true
}

// plain reports whether no shell gives unquoted text a meaning, "*" aside. zsh expands a
// leading "=", and a "~" is plain only after a letter or digit, as in HEAD~1.
func plain(bare string) bool {
	return bare == "!" || !strings.HasPrefix(bare, "=") && match.Whole(`([\pL\p{Nd}]~?|[*_./+,:@%=-])*`, bare)
}

// simplePattern reports whether matching each "*" within one folder finds all that a shell would.
// Some shells match other Unicode spellings of a name, and zsh can read "~" as "except".
func simplePattern(text, bare, quoted string) bool {
	return !strings.Contains(text, "**") && !strings.Contains(text, "..") && !strings.ContainsAny(quoted, `*?[\`) &&
		!strings.Contains(bare, "~") && !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
