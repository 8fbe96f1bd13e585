// Package shell reads what a command does from its text alone. It never looks at the disk.
//
// It works from the tables in programs.go, git.go and gh.go. A program, an option, a value
// or a piece of shell syntax that is not listed makes the command one that it cannot read.
// A reading is not yet a permission: package rules checks it against the disk.
package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Script is what a command line would do, as far as that could be read.
type Script struct {
	// Shell is the shell that runs the calls, if any, and Login says whether it is a login shell.
	Shell string
	Login bool
	Calls []Call
	// Problems are the parts that could not be read. Calls is complete only if there are none.
	Problems []Problem
}

// A Call is one run of a program, or with no Program a redirection to a file.
type Call struct {
	Program string
	// Command is the program's name with its subcommands.
	Command string
	Class   Class
	Effect  Effect
	// Args holds the operands and the options' values, and the folder that is meant when none is named.
	Args []Arg
}

// An Arg is one word of a call, with its quotes removed.
type Arg struct {
	Role Role
	Text string
	// Home means that the shell replaces the leading "~", and Glob that it expands each "*".
	Home, Glob bool
}

// A Problem says why a part of a command could not be read. It may quote the command.
type Problem struct {
	// NotListed means that the words are plain, but no table has the program or one of its arguments.
	NotListed bool
	Text      string
}

// A Reading is a Script that was read against the tables of the classes.
type Reading struct {
	Script
	// Classes is sorted. It is nil unless every part has a class, and then Why gives the first reason.
	Classes []Class
	Why     string
}

// Read reads the argv of a command that is to run outside the sandbox.
func Read(argv []string) Reading {
	script := read(argv, classTable(), false)
	if len(script.Problems) > 0 {
		return Reading{Script: script, Why: script.Problems[0].Text}
	}
	r := Reading{Script: script}
	for _, call := range script.Calls {
		if call.Class != "" {
			r.Classes = append(r.Classes, call.Class)
		}
	}
	if r.Classes == nil {
		r.Classes = []Class{ClassRead}
	}
	slices.Sort(r.Classes)
	r.Classes = slices.Compact(r.Classes)
	return r
}

// ReadSandboxed reads the argv of a command that stays inside the sandbox.
func ReadSandboxed(argv []string) Script { return read(argv, sandboxedTable(), true) }

// A reader gathers a Script.
type reader struct {
	Script
	table []usage
	// sandboxed allows output to files, and programs named by their path.
	sandboxed bool
	// backslashes counts those that every shell takes as plain characters.
	backslashes int
}

func read(argv []string, table []usage, sandboxed bool) Script {
	r := &reader{table: table, sandboxed: sandboxed}
	switch {
	case len(argv) == 3 && isShell(argv[0]) && (argv[1] == "-c" || argv[1] == "-lc"):
		r.Shell, r.Login = argv[0], argv[1] == "-lc"
		r.script(argv[2])
	case len(argv) > 0:
		var words []Arg
		for _, text := range argv {
			words = append(words, Arg{Text: text})
		}
		r.call(words, position{})
	}
	if len(r.Calls)+len(r.Problems) == 0 {
		r.unreadable("the command is empty")
	}
	return r.Script
}

func (r *reader) unreadable(format string, args ...any) {
	r.Problems = append(r.Problems, Problem{Text: fmt.Sprintf(format, args...)})
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func isShell(program string) bool {
	folder, name := path.Split(program)
	return listed("sh bash zsh dash", name) && (folder == "" || systemFolder(folder))
}

func systemFolder(folder string) bool {
	return listed("/bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/ /run/current-system/sw/bin/", folder)
}

// runsOthers reports whether a program's job is to run something else. It only
// chooses the reason, since no such program is in a table.
func runsOthers(name string) bool {
	return name == "." || listed(`
		sh bash zsh dash ksh fish pwsh powershell powershell.exe pwsh.exe cmd cmd.exe
		python node deno bun ruby perl php lua awk osascript make npx
		eval exec source command builtin trap alias
		env sudo doas su xargs nohup nice timeout setsid stdbuf watch busybox find ssh`,
		strings.TrimRight(name, "0123456789."))
}

// PrefixRunsCode reports whether some command that starts with these words could run the
// workspace's code. It says so of every program that it does not know.
func PrefixRunsCode(prefix []string) bool {
	if len(prefix) >= 3 && prefix[0] == "gh" {
		return !slices.ContainsFunc(ghTable(), func(u usage) bool { return u.command == strings.Join(prefix[:3], " ") })
	}
	// No option of these names a program. rg, find, sed and sort each have one that does.
	return len(prefix) == 0 || !listed(`ls cat head tail wc nl grep cut tr uniq jq stat du readlink realpath
		basename dirname pwd echo true sleep mkdir touch rm`, prefix[0])
}
