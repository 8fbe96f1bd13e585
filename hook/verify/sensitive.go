package verify

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"jevctl/agent/util/git"
)

// sensitive reports whether a wrong PASS for this change would be costly, or
// whether the change could have made the checks easier to pass.
func sensitive(change git.Change) bool {
	const (
		guarded = `auth authn authz authentication authorization oauth jwt login password passwords permission permissions acl rbac
			security crypto secret secrets credential credentials payment payments billing migration migrations migrate
			workflows deploy deployment terraform tf dockerfile`
		// These define the checks, the dependencies or the agent's own instructions.
		files = `go.mod package.json cargo.toml pyproject.toml setup.py setup.cfg tox.ini pytest.ini conftest.py requirements.txt
			makefile gnumakefile .gitlab-ci.yml .gitignore agents.md`
	)
	base := strings.ToLower(path.Base(change.Path))
	return named(change.Path, guarded) || slices.Contains(strings.Fields(files), base) || strings.HasPrefix(base, ".env") ||
		isTest(change.Path) && change.Removed > change.Added
}

func isTest(file string) bool { return named(file, "test tests spec specs testdata") }

// named reports whether a word of a path is in a list.
func named(file, list string) bool {
	return slices.ContainsFunc(words(file), func(word string) bool { return slices.Contains(strings.Fields(list), word) })
}

// words splits a path, in lower case, at punctuation and where camel case starts a word.
func words(file string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range file {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
