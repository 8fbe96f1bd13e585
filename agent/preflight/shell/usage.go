package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"jevctl/agent/util/match"
)

// A usage is one row of a table: one way to call a program, as in the synopsis of its manual.
// A call takes the first row that accepts all of its words.
type usage struct {
	// command is the program and its subcommands.
	command string
	// class is empty for what changes nothing and reads no file, which any class may hold.
	class  Class
	effect Effect
	// options lists every spelling that is accepted:
	//
	//	-l, -la, --all     exactly that word
	//	-n <number>        the next word is its value; a long option also takes it after "="
	//	-U<number>         the value is in the same word, and only there
	//	--                 the later words are operands
	options string
	// needs lists options of which the call must have one.
	needs string
	// operands gives their roles in order. "[<x>]" may be left out and "<x>..." repeats.
	operands string
	// afterDashes is the role of all the words after "--", where that differs.
	afterDashes Role
	parsing     parsing
}

// An Effect is what a call does beyond what its arguments' roles say.
type Effect int

// The effects. Each of git's covers the call's pathspecs, or with none the whole repository.
const (
	ChangesFolder Effect = 1 << iota
	// ShowsFiles prints the content of tracked files.
	ShowsFiles
	// Stages takes changed and new files, and StagesTracked only changed ones.
	Stages
	StagesTracked
	// Commits takes all that is staged, whatever the pathspecs are.
	Commits
)

// parsing says how a program tells its options from its operands.
type parsing int

const (
	// optionsFirst is for a program whose GNU version takes a late option, while the BSD one takes it for a file.
	optionsFirst parsing = iota
	anyOrder
	// anyOrderOrPipe is for a program that reads a pipe, if there is one, instead of the current folder.
	anyOrderOrPipe
	// findExpression is anyOrder, but for a "," and for a ")" that closes nothing, which GNU's find may take for folders.
	findExpression
	noOptions
	// bundles is optionsFirst, with the one-letter options in any combination.
	bundles
)

// leadingOptions are those that may stand between a program and its subcommand.
func leadingOptions(program string) string {
	return map[string]string{"git": "-C <folder> --no-pager --no-optional-locks", "gh": ghRepo}[program]
}

// call reads one simple command.
func (r *reader) call(words []Arg, at position) {
	folder, program := path.Split(words[0].Text)
	if words[0].Glob || folder != "" && (!r.sandboxed || !systemFolder(folder)) {
		r.unreadable("%q runs code that the command does not show", words[0].Text)
		return
	}
	var leading []Arg
	rest := words[1:]
	for len(rest) > 0 {
		values, used := option(strings.Fields(leadingOptions(program)), rest)
		if used == 0 {
			break
		}
		leading, rest = append(leading, values...), rest[used:]
	}
	var problem *Problem
	for _, u := range r.table {
		command := strings.Fields(u.command)
		n := len(command) - 1
		if command[0] != program || len(rest) < n || !slices.EqualFunc(command[1:], rest[:n], func(s string, a Arg) bool { return a.Text == s }) {
			continue
		}
		args, refused := u.fit(rest[n:], at.piped)
		switch {
		case refused != nil:
			problem = refused
			continue
		case u.effect == ChangesFolder && !at.always:
			r.unreadable("cd may not run, or runs in a pipe, so the folder of later commands is unknown")
		default:
			r.Calls = append(r.Calls, Call{words[0].Text, u.command, u.class, u.effect, append(leading, args...)})
		}
		return
	}
	switch {
	case problem != nil:
		r.Problems = append(r.Problems, *problem)
	case runsOthers(program):
		r.unreadable("%q runs code that the command does not show", program)
	default:
		if leadingOptions(program) != "" && len(rest) > 0 {
			program += " " + rest[0].Text
		}
		r.Problems = append(r.Problems, Problem{true, fmt.Sprintf("no rule describes this use of %q", program)})
	}
}

// fit gives each word after the subcommand its role, or says why the row does not fit.
func (u usage) fit(words []Arg, piped bool) (args []Arg, _ *Problem) {
	options := strings.Fields(u.options)
	var operands []Arg
	ended, satisfied := u.parsing == noOptions, u.needs == ""
	opened := false
	for len(words) > 0 {
		word := words[0]
		opened = opened || word.Text == "("
		values, used := option(options, words)
		if u.parsing == bundles && isBundle(options, word.Text) {
			used = 1
		}
		switch {
		case u.parsing == findExpression && (word.Text == "," || word.Text == ")" && !opened):
			return nil, u.refuse(word)
		case ended && u.afterDashes != "":
			if word.Role = u.afterDashes; !word.Role.accepts(word) {
				return nil, u.refuse(word)
			}
			args, used = append(args, word), 1
		case ended || used == 0 && !strings.HasPrefix(word.Text, "-"):
			operands, used = append(operands, word), 1
		case len(operands) > 0 && (u.parsing == optionsFirst || u.parsing == bundles):
			return nil, &Problem{Text: fmt.Sprintf("%q is an option on one system and a file on another", word.Text)}
		case word.Text == "--" && (used == 1 || u.afterDashes != ""):
			ended, used = true, 1
		case used == 0:
			return nil, u.refuse(word)
		default:
			name, _, _ := strings.Cut(word.Text, "=")
			args, satisfied = append(args, values...), satisfied || match.Listed(u.needs, name)
		}
		words = words[used:]
	}
	if !satisfied {
		return nil, &Problem{true, fmt.Sprintf("no rule describes %q without one of %s", u.command, u.needs)}
	}
	return u.assign(args, operands, piped)
}

// assign adds the operands to the options' values, each in its role.
func (u usage) assign(args, operands []Arg, piped bool) ([]Arg, *Problem) {
	for slot := range strings.FieldsSeq(u.operands) {
		role, repeats := Role(strings.Trim(slot, "[].")), strings.Contains(slot, "...")
		if role == pattern && slices.ContainsFunc(args, func(a Arg) bool { return a.Role == pattern }) {
			continue
		}
		if len(operands) == 0 && slot[0] != '[' {
			return nil, &Problem{true, fmt.Sprintf("no rule describes %q without %s", u.command, role)}
		}
		walks := role == Tree || role == Search || role == SearchVisible
		if len(operands) == 0 && walks && (!piped || u.parsing != anyOrderOrPipe) {
			args = append(args, Arg{Role: role, Text: "."})
		}
		for more := true; more && len(operands) > 0; more = repeats {
			word := operands[0]
			// A pattern can stand for any number of words, which would move the later ones to other roles.
			if word.Role = role; !role.accepts(word) || word.Glob && !repeats {
				return nil, u.refuse(word)
			}
			args, operands = append(args, word), operands[1:]
		}
	}
	if len(operands) > 0 {
		return nil, u.refuse(operands[0])
	}
	return args, nil
}

func (u usage) refuse(word Arg) *Problem {
	return &Problem{true, fmt.Sprintf("no rule describes %q with %q", u.command, word.Text)}
}

// option reads one of the options at the start of words. It returns the value, if there is one,
// and how many words that took, which is 0 if none fits.
func option(options []string, words []Arg) (values []Arg, used int) {
	word := words[0]
	if word.Glob || word.Home {
		return nil, 0
	}
	for i, spelling := range options {
		prefix, role, joined := strings.Cut(spelling, "<")
		value := Arg{Role: Role("<" + role)}
		if !joined && i+1 < len(options) && options[i+1][0] == '<' {
			value.Role = Role(options[i+1])
			if word.Text == spelling && len(words) > 1 {
				words[1].Role = value.Role
				if value = words[1]; value.Glob || looksLikeOption(value) || !value.Role.accepts(value) {
					return nil, 0
				}
				return []Arg{value}, 2
			}
			prefix, joined = spelling+"=", strings.HasPrefix(spelling, "--")
		} else if !joined && word.Text == spelling {
			return nil, 1
		}
		var ok bool
		if value.Text, ok = strings.CutPrefix(word.Text, prefix); ok && joined && prefix != "" && value.Text != "" && value.Role.accepts(value) {
			return []Arg{value}, 1
		}
	}
	return nil, 0
}

// looksLikeOption reports whether a value could be taken for an option by a program
// that reads its arguments in two passes, as git does. "- " starts a list in a message.
func looksLikeOption(value Arg) bool {
	return strings.HasPrefix(value.Text, "-") && value.Role != amount && !strings.HasPrefix(value.Text, "- ")
}

func isBundle(options []string, word string) bool {
	letters, ok := strings.CutPrefix(word, "-")
	return ok && letters != "" && !strings.ContainsFunc(letters, func(r rune) bool { return r == '-' || !slices.Contains(options, "-"+string(r)) })
}
