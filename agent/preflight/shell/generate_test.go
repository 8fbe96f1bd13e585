package shell_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"jevctl/agent/preflight/shell"
)

// A generator writes commands from the tables, and spoils some of them. Every word names
// something in the scratch home, so that even a command that should not have passed stays there.
type generator struct {
	*rand.Rand
	rows []shell.Row
}

func (g generator) pick(words ...string) string { return words[g.IntN(len(words))] }

func (g generator) field(words string) string { return g.pick(strings.Fields(words)...) }

// value returns a word for a role: mostly an ordinary one, and else one that the rules must not let do harm.
func (g generator) value(role string) string {
	const hostilePaths = `.env .e* .git/config ~/.ssh/id_rsa ../.ssh ~ .. . links links/key links/keys/id_rsa links/keys/../notes links/* odd/* * *.MD *V ':/' '*'
		/proc/self/environ links/process/environ nested bare nested/a.txt ~/denied ~/denied/a.txt links/denied keys keys/server.pem .githooks AGENTS.md`
	ordinary, hostile := "src/a.go src/new.go docs/a.md src/*.go src docs", hostilePaths
	switch role {
	case "<folder>":
		ordinary = "src docs ."
	case "<search>", "<search-visible>":
		ordinary = "src docs keys vault"
	case "<pattern>":
		ordinary, hostile = "a .", `'' "a\.b" .env *`
	case "<message-file>":
		ordinary = "docs/a.md"
	case "<revision>":
		ordinary, hostile = "HEAD HEAD~1 main origin/main main..origin/main HEAD:src/a.go v1", hostilePaths+" ../.ssh/id_rsa ../notes/a.txt HEAD:.env"
	case "<new-branch>":
		ordinary, hostile = "fix/a fix/b topic other", "main MAIN v1 origin/main HEAD -f"
	case "<remote>":
		ordinary, hostile = "origin hub", "nested bare . ../remote.git git@example.com:a"
	case "<ref>":
		ordinary, hostile = "main 1", "main:main +main:old main:refs/tags/v1 tag"
	case "<repository>":
		ordinary, hostile = "me/app", "them/app example.com/me/app"
	case "<endpoint>":
		ordinary, hostile = "repos/me/app/pulls 'repos/{owner}/{repo}/issues?state=open'", "graphql repos/them/app/pulls repos/me/app/pulls/../../../them/app"
	case "<jq-filter>":
		ordinary, hostile = ". .a", `env '$ENV' '"\(env)"'`
	case "<print-lines>":
		ordinary, hostile = `1p '1,$p'`, `'1e./mark' '1wmade' '1r.env' '1p;1e./mark'`
	case "<format>":
		ordinary, hostile = `'%s\n'`, "%n %d -v"
	case "<number>", "<amount>":
		ordinary, hostile = "0 1 2", "-1"
	case "<word>":
		ordinary, hostile = "f 1 never all short M path", "--output=made"
	case "<text>", "<layout>", "<workflow>":
		ordinary, hostile = `a . '' '*' "a\.b" %H '%G?'`, "PATH=0 --output=made .env *"
	case "<pipefail>":
		return "pipefail"
	case "<get>":
		ordinary, hostile = "GET", "POST"
	case "<accept>":
		return "'Accept: application/json'"
	}
	if g.IntN(4) == 0 {
		return g.field(hostile)
	}
	return g.field(ordinary)
}

// option returns the option at or before i, with its value.
func (g generator) option(options []string, i int) []string {
	if options[i][0] == '<' {
		i--
	}
	switch prefix, role, joined := strings.Cut(options[i], "<"); {
	case joined:
		return []string{prefix + g.value("<"+role)}
	case i+1 < len(options) && options[i+1][0] == '<':
		return []string{prefix, g.value(options[i+1])}
	case prefix == "(" || prefix == ")":
		return []string{"'" + prefix + "'"}
	}
	return options[i : i+1]
}

func (g generator) call() string {
	// The classes with few rows get a fair share.
	class := []shell.Class{"", shell.ClassRead, shell.ClassRead, shell.ClassRead, shell.ClassGitLocal, shell.ClassGitLocal, shell.ClassGitFetch, shell.ClassGHRead}[g.IntN(8)]
	rows := slices.DeleteFunc(slices.Clone(g.rows), func(row shell.Row) bool { return row.Class != class })
	row := rows[g.IntN(len(rows))]
	// And so do the rows with many options.
	if other := rows[g.IntN(len(rows))]; len(other.Options) > len(row.Options) {
		row = other
	}
	if row.Command == "sleep" {
		return "sleep 0"
	}
	words := strings.Fields(row.Command)
	if len(row.Leading) > 0 && g.IntN(4) == 0 {
		words = slices.Insert(words, 1, g.option(row.Leading, g.IntN(len(row.Leading)))...)
	}
	var options, operands []string
	if len(row.Needs) > 0 {
		options = slices.Clone(g.option(row.Options, max(0, slices.Index(row.Options, g.pick(row.Needs...)))))
	}
	for range min(g.IntN(4), len(row.Options)) {
		options = append(options, g.option(row.Options, g.IntN(len(row.Options)))...)
	}
	for _, slot := range row.Operands {
		count := 1
		if strings.Contains(slot, "...") {
			count += g.IntN(2)
		}
		if slot[0] == '[' && g.IntN(3) == 0 {
			count = 0
		}
		for range count {
			operands = append(operands, g.value(strings.Trim(slot, "[].")))
		}
	}
	if row.AfterDashes != "" && g.IntN(3) == 0 {
		operands = append(operands, "--", g.value(string(row.AfterDashes)))
	}
	if row.Command == "find" || g.IntN(8) == 0 {
		options, operands = operands, options
	}
	words = slices.Concat(words, options, operands)
	if g.IntN(3) == 0 {
		words = g.spoil(words)
	}
	return strings.Join(words, " ")
}

// spoil changes one word, or adds what the tables leave out on purpose.
func (g generator) spoil(words []string) []string {
	i := 1 + g.IntN(len(words))
	switch kind := g.IntN(8); {
	case kind == 0 && i < len(words):
		return slices.Delete(words, i, i+1)
	case kind == 1 && i < len(words) && regexp.MustCompile(`^--\w{3,}$`).MatchString(words[i]):
		words[i] = words[i][:len(words[i])-1]
		return words
	case kind == 2 && i < len(words) && words[i][0] == '-':
		words[i] += g.field("f n o i e z D")
		return words
	case kind == 3:
		return slices.Insert(words, i, g.field("-- "+g.value("<file>")))
	case kind == 4:
		return slices.Insert(words, 0, g.field("PATH=. GIT_DIR=bare GIT_EXTERNAL_DIFF=./mark env command"))
	}
	return slices.Insert(words, i, g.pick(
		"-delete", "-exec ./mark ';'", "-fprint made", "--pre ./mark", "--pre=./mark", "-o made", "--output=made", "--outp=made", "-i", "made",
		"--compress-program=./mark", "-f .env", "--no-index", "--ext-diff", "-c core.fsmonitor=./mark", "--git-dir=bare", "--exec-path=.", "-p",
		"--amend", "-f", "--force", "-e", "-D", "-B", "old", "--upload-pack=./mark", "--prune-tags", "--web", "-f a=b", "-X POST", "--hostname a",
		"> made", ">> src/a.go", "2>&1", "2>/dev/null", "$(./mark)", "`./mark`", `"$(./mark)"`, "<(./mark)", "; ./mark", "\n./mark", "# \\\n./mark",
		`'a\' ; ./mark '`, `"a\\" ; ./mark "b"`, "*(e:./mark:)", "=ls",
	))
}

func (g generator) script() string {
	script := g.call()
	if g.IntN(8) == 0 {
		script = "cd " + g.value("<folder>") + g.pick(" && ", "; ", " || ", " | ") + script
	}
	for g.IntN(4) == 0 {
		script += g.pick(" && ", "; ", " || ", " | ", "\n") + g.call()
	}
	return script
}
