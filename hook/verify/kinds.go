package verify

import (
	"path"
	"slices"
	"strings"

	"jevctl/agent/privacy"
	"jevctl/agent/util/git"
	"jevctl/agent/util/match"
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
	return slices.ContainsFunc(words(file), func(word string) bool { return match.Listed(list, word) })
}

// words splits a path, in lower case, at punctuation and where camel case starts a word.
func words(file string) []string {
	spaced := match.Regexp(`(\p{Ll})(\p{Lu})`).ReplaceAllString(file, "$1 $2")
	return match.Regexp(`\pL+`).FindAllString(strings.ToLower(spaced), -1)
}

// credentialFile reports whether a file is of a kind that holds keys or passwords.
func credentialFile(file string) bool {
	return privacy.CredentialName(strings.ToLower(path.Base(file))) && !named(path.Base(file), "example sample template dist") ||
		hasStep(strings.ToLower(file), ".ssh .aws .azure .gnupg .kube .secrets")
}

const dependencyFolders = "node_modules vendor .venv venv"

// hasStep reports whether one of a path's folders or its name is in a list.
func hasStep(file, list string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(step string) bool { return match.Listed(list, step) })
}

// within is realpath.Within for paths from the root.
func within(file, dir string) bool { return dir == "." || strings.HasPrefix(file+"/", dir+"/") }

// foreign reports whether a manifest at this path would not be one of the user's own projects.
func foreign(file string) bool {
	return hasStep(file, dependencyFolders+" testdata fixtures __fixtures__")
}

// prose reports whether a file is a document that no test is likely to read.
func prose(file string) bool {
	document := match.Whole(`(?i).*\.(md|markdown|rst|adoc)|(readme|licen[cs]e|copying|notice|authors|changelog|changes|news|todo|notes)(\.txt)?`, path.Base(file))
	return document && !foreign(file) && !hasStep(file, "test tests __tests__ __snapshots__")
}
