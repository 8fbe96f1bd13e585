package preflightreplay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/preflight/shell"
)

// A RiskyRule is one of the user's Codex rules that lets a command leave the sandbox
// with no review, although that command may run code which the coding agent wrote.
type RiskyRule struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Prefix is "" if the file computes it.
	Prefix string `json:"prefix"`
}

// riskyRules looks at the user's rules, and at those of the projects in these folders.
func riskyRules(codexHome string, folders []string) (risky []RiskyRule, err error) {
	homes := []string{codexHome}
	for _, folder := range folders {
		if project := filepath.Join(folder, ".codex"); filepath.IsAbs(folder) && !slices.Contains(homes, project) {
			homes = append(homes, project)
		}
	}
	for _, home := range homes {
		names, _ := fs.Glob(os.DirFS(home), "rules/*.rules") // the pattern is valid
		for _, name := range names {
			path := filepath.Join(home, name)
			text, readErr := os.ReadFile(path)
			err = errors.Join(err, readErr)
			for _, rule := range codex.ReadPrefixRules(string(text)) {
				if rule.Decision != "prompt" && rule.Decision != "forbidden" && runsCode(nil, rule.Pattern) {
					var words []string
					for _, choices := range rule.Pattern {
						words = append(words, strings.Join(choices, "|"))
					}
					risky = append(risky, RiskyRule{path, rule.Line, strings.Join(words, " ")})
				}
			}
		}
	}
	return risky, err
}

// runsCode tries each prefix that the pattern stands for. No word past the third changes the answer.
func runsCode(prefix []string, pattern [][]string) bool {
	if len(pattern) == 0 || len(prefix) == 3 {
		return shell.PrefixRunsCode(prefix)
	}
	return slices.ContainsFunc(pattern[0], func(word string) bool { return runsCode(append(slices.Clip(prefix), word), pattern[1:]) })
}
