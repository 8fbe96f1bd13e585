package shell

import "slices"

// sandboxedTable leaves out all that can move data or make links (mv, cp, ln) or change
// folder (cd): the checks see the disk before the command, and those would make
// its later paths mean something else.
func sandboxedTable() []usage {
	return []usage{
		{command: "rm", options: "-d -f -r -R -v --dir --force --recursive --verbose --", operands: "[<deleted>...]", parsing: bundles},
		{command: "mkdir", options: "-p -v --parents --verbose --", operands: "[<created>...]", parsing: bundles},
		{command: "touch", options: "--", operands: "[<created>...]"},
		{command: "ls", options: "-1 -a -A -d -F -h -l -r -S -t --", operands: "[<name>...]", parsing: bundles},
		{command: "cat", options: "-n --", operands: "[<file>...]"},
		{command: "echo", operands: "[<text>...]", parsing: noOptions},
		{command: "pwd", options: "-L -P"},
		{command: "true"},
	}
}

func classTable() []usage { return slices.Concat(shellTable(), readTable(), gitTable(), ghTable()) }

// shellTable holds what joins the other commands together. It has no class of its own.
func shellTable() []usage {
	return []usage{
		{command: "cd", effect: ChangesFolder, operands: "<folder>"},
		// With no option, set prints every variable.
		{command: "set", options: "-e -u -eu -o <pipefail> -eo <pipefail> -euo <pipefail>", needs: "-e -u -eu -o -eo -euo"},
		{command: "echo", operands: "[<text>...]", parsing: noOptions},
		{command: "printf", operands: "<format> [<text>...]", parsing: noOptions},
		{command: "pwd", options: "-L -P"},
		{command: "true"},
		{command: "sleep", operands: "<number>"},
	}
}

// readTable follows the GNU and BSD manuals. An option that only one of them has is an error
// in the other. None is listed that takes a value in one and none in the other.
func readTable() []usage {
	const (
		ls = `-1 -a -A -d -F -h -i -l -n -p -r -S -t -1a -1A -1t -al -alh -alt -la -lA -lad -lah -lAh -lat -ld -lh -lha -lhS -lt -ltr
			--all --almost-all --color=never --`
		ends = `-<number> -n <amount> -n<number> -c <amount> -c<number> --lines <amount> --bytes <amount> -q -v --`
		// Left out: -f, which reads patterns from a file; -d and -D, which change what is searched;
		// and -C with a separate number, which BSD's manual takes for the pattern.
		grep = `-E -F -G -H -I -L -P -a -c -h -i -l -n -o -q -s -v -w -x -Ei -En -Eo -Ev -Fn -Fq -Fx -iE -in -nE -nF -ni -niE -oE -qE -vE
			-e <pattern> -m <number> -A <number> -B <number> -m<number> -A<number> -B<number> -C<number>
			--count --extended-regexp --files-with-matches --fixed-strings --ignore-case --invert-match --line-number
			--only-matching --quiet --word-regexp --color=never -- `
		grepFolders = `-r -R -rE -ri -rin -rl -rn -rnE -rni -Ri -RIn -Rin -Rl -Rn -RnE --recursive
			--include=<text> --exclude=<text> --exclude-dir=<text>`
		// Left out: --pre, --hostname-bin and -z, which run programs, and -f and --ignore-file, which read other files.
		rg = `-F -H -I -N -P -S -U -c -i -l -n -o -q -s -v -w -x -in -nF -ni -nS -e <pattern> --regexp <pattern>
			-m <number> -A <number> -B <number> -C <number> -m<number> -A<number> -B<number> -C<number> -M <number>
			--after-context <number> --before-context <number> --context <number> --max-columns <number> --max-count <number>
			--max-depth <number> --case-sensitive --column --count --files-with-matches --files-without-match --fixed-strings
			--heading --ignore-case --invert-match --json --line-number --multiline --no-filename --no-heading --no-line-number
			--no-messages --only-matching --pcre2 --quiet --smart-case --with-filename --word-regexp
			--color <word> --sort <word> -- `
		// A glob or a type that matches a hidden name brings it into the search.
		rgHidden = `-u -uu -L -g <text> -t <word> -T <word> --follow --glob <text> --iglob <text> --hidden --no-ignore
			--no-ignore-vcs --type <word> --type-not <word> `
		// find has no "--": it would still read a later -delete as an action.
		find = `-H -L -P ! ( ) -a -and -o -or -not -empty -print -print0 -prune -quit -xdev -maxdepth <number> -mindepth <number>
			-name <text> -iname <text> -path <text> -ipath <text> -regex <text> -type <word>
			-mmin <amount> -mtime <amount> -size <amount>`
	)
	table := []usage{
		{command: "ls", options: ls, operands: "[<name>...]"},
		{command: "ls", options: ls + " -R -laR -lR", operands: "[<tree>...]"},
		{command: "stat", options: "-L --", operands: "<name>..."},
		{command: "readlink", options: "-f --", operands: "<name>..."},
		{command: "realpath", options: "--", operands: "<name>..."},
		{command: "basename", operands: "<text> [<text>]"},
		{command: "dirname", operands: "<text>"},
		{command: "test", options: "-d <name> -e <name> -f <name> -L <name> -r <name> -s <name> -w <name> -x <name>"},
		{command: "du", options: "-a -c -h -k -m -s -ah -hs -sh -sk -sm -d <number> --max-depth=<number> --", operands: "[<tree>...]"},
		{command: "find", options: find, operands: "[<tree>...]", parsing: findExpression},

		{command: "cat", options: "-b -e -n -s -t -v -A --", operands: "[<file>...]"},
		{command: "head", options: ends, operands: "[<file>...]"},
		{command: "tail", options: ends, operands: "[<file>...]"},
		{command: "wc", options: "-c -l -m -w -lc -lw --bytes --lines --words --", operands: "[<file>...]"},
		{command: "nl", options: "-ba -bt", operands: "[<file>]"},
		{command: "sed", options: "-n", needs: "-n", operands: "<print-lines> [<file>...]"},
		{command: "cut", options: "-s -c <text> -d <text> -f <text> -c<word> -f<word> -d: -d, -d/", operands: "[<file>...]"},
		{command: "tr", options: "-c -d -s", operands: "<text> [<text>]"},
		// Left out: -o and -T, which write, and --compress-program.
		{command: "sort", options: "-V -b -f -h -n -r -u -hr -nr -rh -rn -k <word> -k<word> -t <text> --", operands: "[<file>...]"},
		// A second operand of uniq is its output.
		{command: "uniq", options: "-c -d -i -u", operands: "[<file>]"},
		{
			command: "jq", operands: "<jq-filter> [<file>...]", parsing: anyOrder,
			options: "-M -S -c -e -j -r -s -cr -er -rc --compact-output --exit-status --raw-output --slurp --sort-keys",
		},

		{command: "grep", options: grep, operands: "<pattern> [<file>...]", parsing: anyOrder},
		{command: "grep", options: grep + grepFolders, operands: "<pattern> [<search>...]", parsing: anyOrder},
		{command: "rg", options: rg + rgHidden + "--files", needs: "--files", operands: "[<tree>...]", parsing: anyOrder},
		{command: "rg", options: rg, operands: "<pattern> [<search-visible>...]", parsing: anyOrderOrPipe},
		{command: "rg", options: rg + rgHidden, operands: "<pattern> [<search>...]", parsing: anyOrderOrPipe},
	}
	for i := range table {
		table[i].class = ClassRead
	}
	return table
}
