package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/util/realpath"
)

// A program is one whose whole effect follows from its arguments.
type program struct {
	// short and long are the options that it may have. None of them takes a value.
	short, long string
	// does is what happens to each operand.
	does access
	// textOnly means that the arguments are not paths.
	textOnly bool
}

// known leaves out all that can move data or make links (mv, cp, ln) or change
// folder (cd): the checks see the disk before the command, and those would make
// its later paths mean something else.
func known(name string) (program, bool) {
	switch name {
	case "rm":
		return program{short: "dfrRv", long: "--dir --force --recursive --verbose", does: deletes}, true
	case "mkdir":
		return program{short: "pv", long: "--parents --verbose", does: adds}, true
	case "touch":
		return program{does: adds}, true
	case "ls":
		return program{short: "1aAdFhlrSt", does: reads}, true
	case "cat":
		return program{short: "n", does: reads}, true
	case "echo", "pwd", "true":
		return program{textOnly: true}, true
	}
	return program{}, false
}

// runsCode reports whether a program's job is to run something else. It only
// chooses the reason, since every program that is not known defers.
func runsCode(name string) bool {
	return slices.Contains(strings.Fields(`
		sh bash zsh dash ksh fish pwsh powershell powershell.exe pwsh.exe cmd cmd.exe
		python node deno bun ruby perl php lua awk osascript make npx
		eval exec source . command builtin trap alias
		env sudo doas su xargs nohup nice timeout setsid stdbuf watch busybox find ssh`),
		strings.TrimRight(name, "0123456789.")) || name == "."
}

// command reads the argv that Codex would run.
func (in *inspection) command(argv []string) {
	if len(argv) == 0 {
		in.find(Unreadable, "the command is empty")
		return
	}
	isShell := slices.Contains([]string{"sh", "bash", "zsh", "dash"}, filepath.Base(argv[0]))
	if isShell && len(argv) == 3 && (argv[1] == "-c" || argv[1] == "-lc") && in.systemProgram(argv[0]) {
		in.script(argv[2])
	} else {
		in.call(argv)
	}
}

// call reads one simple command, after expansion.
func (in *inspection) call(argv []string) {
	name := filepath.Base(argv[0])
	if runsCode(name) || !in.systemProgram(argv[0]) {
		in.find(Unreadable, "%q runs code that the command does not show", argv[0])
		return
	}
	p, ok := known(name)
	if !ok {
		in.find(UnknownProgram, "no rule describes %q", name)
		return
	}
	if p.textOnly {
		return
	}
	operands := argv[1:]
	for len(operands) > 0 && strings.HasPrefix(operands[0], "-") && operands[0] != "--" {
		if !p.takes(operands[0]) {
			in.find(UnknownProgram, "no rule describes %q with %q", name, operands[0])
		}
		operands = operands[1:]
	}
	ended := len(operands) > 0 && operands[0] == "--"
	if ended {
		operands = operands[1:]
	}
	for _, operand := range operands {
		if !ended && strings.HasPrefix(operand, "-") {
			in.find(Unreadable, "%q is an option on one system and a file on another", operand)
			continue
		}
		in.touch(operand, p.does)
	}
}

func (p program) takes(option string) bool {
	if strings.HasPrefix(option, "--") {
		return slices.Contains(strings.Fields(p.long), option)
	}
	return len(option) > 1 && strings.Trim(option[1:], p.short) == ""
}

// systemProgram reports whether a name leads to a program that the coding agent cannot have written.
func (in *inspection) systemProgram(name string) bool {
	if name != filepath.Base(name) {
		folders := []string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", "/run/current-system/sw/bin/"}
		return slices.Contains(folders, strings.TrimSuffix(name, filepath.Base(name)))
	}
	return !slices.ContainsFunc(in.places.Path, func(folder string) bool {
		folder, _ = realpath.Resolve(absolute(in.cwd, folder))
		if !realpath.WithinFold(folder, in.workspace) {
			return false
		}
		_, err := os.Lstat(filepath.Join(folder, name))
		return err == nil
	})
}
