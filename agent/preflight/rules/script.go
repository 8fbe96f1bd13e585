package rules

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// script reads a shell script. It accepts only simple commands joined by ";",
// "&&", "||" and "|", in the spelling that sh, bash and zsh all read alike.
func (in *inspection) script(text string) {
	if len(text) > maxScriptBytes {
		in.find(Unreadable, "the script is longer than %d KiB", maxScriptBytes>>10)
		return
	}
	// The parser drops NUL and takes CR for a space, where a shell keeps both in a name.
	// Shells disagree with it, and with each other, on a backslash in a comment or before a line break.
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		in.find(Unreadable, "the script holds a backslash or a control character")
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		in.find(Unreadable, "the script does not parse")
		return
	}
	for _, statement := range file.Stmts {
		in.statement(statement)
	}
}

func (in *inspection) statement(s *syntax.Stmt) {
	if s.Background || s.Coprocess {
		in.find(Unreadable, "the script leaves a command running")
	}
	for _, r := range s.Redirs {
		in.redirect(r)
	}
	switch c := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		in.statement(c.X)
		in.statement(c.Y)
	case *syntax.CallExpr:
		if len(c.Assigns) > 0 {
			in.find(Unreadable, "the script sets a variable")
		}
		if argv, ok := in.words(c.Args...); ok && len(argv) > 0 {
			in.call(argv)
		}
	default:
		in.find(Unreadable, "the script is more than a list of simple commands")
	}
}

func (in *inspection) redirect(r *syntax.Redirect) {
	targets, ok := in.words(r.Word)
	if !ok {
		return
	}
	output := r.N == nil || r.N.Value == "1" || r.N.Value == "2"
	switch target := targets[0]; {
	case output && r.Op == syntax.DplOut && (target == "1" || target == "2"):
	case !output || r.Op != syntax.RdrOut && r.Op != syntax.AppOut:
		in.find(Unreadable, "the script has a redirection other than plain output")
	case target == "/dev/null":
	case r.Op == syntax.AppOut:
		in.touch(target, adds)
	default:
		in.touch(target, replaces)
	}
}

// words expands quotes, a leading "~" and "*". Anything else cannot be read.
func (in *inspection) words(words ...*syntax.Word) (fields []string, ok bool) {
	for _, word := range words {
		bare, quoted, text, ok := spell(word)
		if strings.HasPrefix(word.Lit(), "~/") || word.Lit() == "~" {
			bare, text, ok = bare[1:], in.places.Home+text[1:], ok && in.places.Home != ""
		}
		glob := strings.Contains(bare, "*")
		if !ok || !plain(bare) || glob && !simplePattern(text, quoted) {
			in.find(Unreadable, "the script has a substitution, variable or pattern that only the shell can resolve")
			return nil, false
		}
		if glob && len(fields) == 0 {
			in.find(Unreadable, "a pattern stands for a program or an output file")
			return nil, false
		}
		if glob {
			fields = append(fields, in.glob(text)...)
		} else {
			fields = append(fields, text)
		}
	}
	return fields, true
}

// spell returns a word's unquoted characters, its quoted ones, and all of them in order.
func spell(word *syntax.Word) (bare, quoted, text string, ok bool) {
	for _, part := range word.Parts {
		var value string
		switch p := part.(type) {
		case *syntax.Lit:
			bare, text = bare+p.Value, text+p.Value
			continue
		case *syntax.SglQuoted:
			if value = p.Value; p.Dollar {
				return "", "", "", false
			}
		case *syntax.DblQuoted:
			value = (&syntax.Word{Parts: p.Parts}).Lit()
			if p.Dollar || value == "" && len(p.Parts) > 0 || strings.Contains(value, "$") {
				return "", "", "", false
			}
		default:
			return "", "", "", false
		}
		quoted, text = quoted+value, text+value
	}
	return bare, quoted, text, true
}

// plain reports whether no shell gives unquoted text a meaning, "*" aside. zsh expands a leading "=".
func plain(bare string) bool {
	return !strings.HasPrefix(bare, "=") && !strings.ContainsFunc(bare, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("*_-./+,:@%=", r)
	})
}

// simplePattern reports whether glob finds all that a shell would. Some shells match other Unicode spellings of a name.
func simplePattern(text, quoted string) bool {
	return !strings.Contains(text, "**") && !strings.Contains(text, "..") && !strings.ContainsAny(quoted, "*?[") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// glob returns all that a pattern could match under any of the user's shell
// options, so it ignores letter case and includes hidden files. A pattern that
// matches nothing stays as it is.
func (in *inspection) glob(pattern string) []string {
	matches := []string{""}
	for step := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(step, "/")
		var next []string
		for _, prefix := range matches {
			if !strings.Contains(name, "*") {
				if _, err := os.Lstat(absolute(in.cwd, prefix+step)); err == nil {
					next = append(next, prefix+step)
				}
				continue
			}
			entries := in.list(absolute(in.cwd, prefix))
			if strings.HasPrefix(name, ".") {
				entries = append([]string{".", ".."}, entries...)
			}
			for _, entry := range entries {
				if ok, _ := filepath.Match(strings.ToLower(name), strings.ToLower(entry)); ok {
					next = append(next, prefix+entry+step[len(name):])
				}
			}
			if len(next) > maxPaths {
				in.find(Unreadable, "%q matches more than %d paths", pattern, maxPaths)
				return []string{pattern}
			}
		}
		matches = next
	}
	if len(matches) == 0 {
		return []string{pattern}
	}
	for _, match := range matches {
		if strings.HasPrefix(match, "-") {
			in.find(Unreadable, "%q matches a name that reads as an option", pattern)
		}
	}
	return matches
}
