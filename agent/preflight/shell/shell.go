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

	"jevctl/agent/util/match"
)

// A Script is what a command line would do, as far as that could be read.
type Script struct {
	// Shell is the shell that runs the calls, if any, and Login says whether it is a login shell.
	Shell string
	Login bool
	Calls []Call
	// Problems are the parts that could not be read. Calls is complete only if there are none.
	Problems []Problem
	// Classes is sorted. Read sets it if every part has a class, and otherwise gives the first reason in Why.
	Classes []Class
	Why     string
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

// Read reads the argv of a command that is to run outside the sandbox.
func Read(argv []string) Script {
	s := read(argv, classTable(), false)
	if len(s.Problems) > 0 {
		s.Why = s.Problems[0].Text
		return s
	}
	for _, call := range s.Calls {
		if call.Class != "" && !slices.Contains(s.Classes, call.Class) {
			s.Classes = append(s.Classes, call.Class)
		}
	}
	if slices.Sort(s.Classes); s.Classes == nil {
		s.Classes = []Class{ClassRead}
	}
	return s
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

func isShell(program string) bool {
	folder, name := path.Split(program)
	return match.Listed("sh bash zsh dash", name) && (folder == "" || systemFolder(folder))
}

func systemFolder(folder string) bool {
	return match.Listed("/bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/ /run/current-system/sw/bin/", folder)
}

// runsOthers reports whether a program's job is to run something else. It only
// chooses the reason, since no such program is in a table.
func runsOthers(name string) bool {
	return name == "." || match.Listed(`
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
	return len(prefix) == 0 || !match.Listed(`ls cat head tail wc nl grep cut tr uniq jq stat du readlink realpath
		basename dirname pwd echo true sleep mkdir touch rm`, prefix[0])
}

// A Class is a kind of escalated command that the user may let skip Guardian.
// Its value is what the settings and the records hold.
type Class string

// The classes.
const (
	ClassRead     Class = "read"
	ClassGitLocal Class = "git-local"
	ClassGitFetch Class = "git-fetch"
	ClassGHRead   Class = "gh-read"
)

// Classes returns every class, in the order of the docs.
func Classes() []Class { return []Class{ClassRead, ClassGitLocal, ClassGitFetch, ClassGHRead} }

// Holds says which commands are in the class.
func (c Class) Holds() string {
	return map[Class]string{
		ClassRead:     "programs that only read, such as ls, cat, grep, rg and find, and git's status, diff, log and show",
		ClassGitLocal: "git add, git commit, and making a new branch",
		ClassGitFetch: "git fetch and git ls-remote, of a remote that the repository already has",
		ClassGHRead:   "gh's view, list, checks, diff and watch, and GET requests by gh api, for the repository's own remotes",
	}[c]
}

// Risk says what could go wrong if Jev approved every command of the class.
func (c Class) Risk() string {
	return map[Class]string{
		ClassRead: "The coding agent can read any file that is neither protected nor denied by your Codex profile, and git's " +
			"history, as it can inside the sandbox. A secret under an ordinary name reaches the model. By swapping a file for a " +
			"link during a slow search, it might read a file that the rules would have refused.",
		ClassGitLocal: "The coding agent can commit work that you did not want committed, on any branch that is checked out, in your " +
			"name and signed if you sign. Staging a file replaces the version that was staged before, and a file that appears while " +
			"git add runs is staged unchecked. Nothing is pushed.",
		ClassGitFetch: "Your remotes are contacted with your credentials. Remote-tracking branches move or are pruned, new tags " +
			"arrive, and what others wrote there can reach the model. Your own branches and files stay as they are.",
		ClassGHRead: "Your GitHub login reads the repository's pull requests, issues and CI logs, private ones too. What strangers " +
			"wrote there reaches the model, and so does a secret that a log printed. Nothing on GitHub changes.",
	}[c]
}
