package shell

import (
	"slices"
	"strings"

	"jevctl/agent/util/match"
)

// A Role is what a program takes a word for. The tables spell it as its value.
type Role string

// Roles that name something on the disk.
const (
	// Name is a file whose name and size are read, or a folder that is listed one level deep.
	Name Role = "<name>"
	// File is read.
	File Role = "<file>"
	// Tree is a folder whose names are listed at any depth.
	Tree Role = "<tree>"
	// Search is a file or folder whose content is read at any depth. SearchVisible leaves out hidden names.
	Search        Role = "<search>"
	SearchVisible Role = "<search-visible>"
	// Folder is where the call runs, and after cd the later calls too.
	Folder Role = "<folder>"
	// Created is made or appended to.
	Created     Role = "<created>"
	Overwritten Role = "<overwritten>"
	Deleted     Role = "<deleted>"
)

// Roles that name something in a repository.
const (
	// Revision is one that git would also take for a path, or REVISION:PATH.
	Revision Role = "<revision>"
	// Pathspec limits a command to some of the repository's files.
	Pathspec    Role = "<pathspec>"
	MessageFile Role = "<message-file>"
	NewBranch   Role = "<new-branch>"
	Remote      Role = "<remote>"
	// Repository is OWNER/NAME on GitHub.
	Repository Role = "<repository>"
	// Endpoint is a path of GitHub's API that starts with repos/OWNER/NAME/.
	Endpoint Role = "<endpoint>"
)

// Roles that only the tables use.
const (
	// pattern is an operand, unless an option gave it.
	pattern  Role = "<pattern>"
	number   Role = "<number>"
	amount   Role = "<amount>"
	ref      Role = "<ref>"
	jqFilter Role = "<jq-filter>"
	// layout is a format or a sort key of git's.
	layout Role = "<layout>"
)

// form is what a word must look like in a role that is not a path.
func (role Role) form() string {
	const (
		name  = `\w[\w.-]*`
		lines = `(\d+|\$)(,(\d+|\$))?p`
	)
	return map[Role]string{
		"<text>": `(?s).*`,
		pattern:  `(?s).*`,
		jqFilter: `(?s).*`,
		layout:   `(?s).*`,
		"<word>": `[\w@][\w@.,/-]*`,
		number:   `\d{1,9}`,
		amount:   `[+-]?\d{1,9}[a-zA-Z]?`,
		// sed's other commands write files and run programs.
		"<print-lines>": lines + `(; ?` + lines + `)*`,
		// With %n or %d, the shell's own printf can assign to a variable.
		"<format>":   `([^%\\-]|%s|\\[nt])([^%\\]|%s|%%|\\[nt])*`,
		"<pipefail>": `pipefail`,
		"<get>":      `GET`,
		"<workflow>": `\w[\w .-]*`,
		"<accept>":   `Accept: ?application/[\w.+-]+`,
		Revision:     `[\w@.][^\s]*`,
		NewBranch:    name + `(/` + name + `)*`,
		ref:          name + `(/` + name + `)*`,
		Remote:       name,
		Repository:   name + `/` + name,
		// The repository's other endpoints return tokens, webhooks' addresses and leaked secrets.
		Endpoint: `/?repos/(` + name + `/` + name + `|\{owner\}/\{repo\})/` +
			`(pulls|issues|commits|compare|branches|tags|releases|labels|milestones|check-runs|check-suites|statuses|` +
			`languages|contributors|rulesets|actions/(runs|jobs|workflows))(/` + name + `)*(\?[\w=&,.-]*)?`,
	}[role]
}

// exception matches a word that a role refuses, although it has the role's form.
func (role Role) exception() string {
	return map[Role]string{
		// What lets a filter read the environment or load a file, and an escape that could hide it.
		jqFilter: `(?i)env\b|\b(import|include|modulemeta)\b|\\u`,
		// What makes git run gpg, which writes in its home and may fetch keys.
		layout: `%[-+ ]?G|signature`,
		// "tag NAME" is a refspec that writes.
		ref:       `^tag$`,
		NewBranch: `HEAD$|^(refs|heads|tags|remotes)(/|$)`,
	}[role]
}

// IsPath reports whether a word in this role is a path, which the shell may expand.
func (role Role) IsPath() bool {
	return slices.Contains([]Role{Name, File, Tree, Search, SearchVisible, Folder, Created, Overwritten, Deleted, Pathspec, MessageFile}, role)
}

func (role Role) accepts(word Arg) bool {
	switch text := word.Text; {
	case role == Folder:
		// cd reads "..", "-" and "+1" by the shell's own record of where it has been.
		return text != "" && !strings.ContainsAny(text[:1], "+-") && !strings.Contains("/"+text+"/", "/../")
	case role == MessageFile && !word.Home && strings.IndexAny(text, ":~") == 0: // git gives these a meaning
		return false
	case role.IsPath():
		return text != "-"
	case word.Home || word.Glob, role.exception() != "" && match.Regexp(role.exception()).MatchString(text):
		return false
	}
	return match.Whole(role.form(), word.Text)
}
