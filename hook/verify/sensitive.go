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
	const guarded = `auth authn authz authentication authorization oauth jwt login password passwords permission permissions acl rbac
		security crypto secret secrets credential credentials payment payments billing migration migrations migrate
		workflows deploy deployment terraform tf dockerfile`
	return named(change.Path, guarded) || matchesName(change.Path, ".env* .gitlab-ci.yml .gitignore agents.md") || definesChecks(change.Path) ||
		isTest(change.Path) && change.Removed > change.Added
}

// definesChecks reports whether a file says what a project depends on, or how it is tested.
func definesChecks(file string) bool {
	return matchesName(file, `go.mod package.json cargo.toml pyproject.toml setup.py setup.cfg tox.ini pytest.ini conftest.py requirements.txt
		makefile gnumakefile jest.config.* vitest.config.*`)
}

// matchesName reports whether a file's name, in lower case, fits a pattern of a list.
func matchesName(file, patterns string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		matched, _ := path.Match(pattern, strings.ToLower(path.Base(file)))
		return matched
	})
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
