package verify

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/store/usercodex"
)

// obeyRules marks the detected checks that Codex's rules forbid, or would ask about, under
// any usual spelling. Rules that cannot be read allow nothing.
func (v *verification) obeyRules(ctx context.Context) {
	files := v.ruleFiles()
	requirements, _ := os.ReadFile(filepath.Join(usercodex.SystemFolder(), "requirements.toml"))
	ask := func(command string) (refusal string) {
		if allowed, err := v.codex.Allows(ctx, files, strings.Fields(command)); err != nil {
			return "Codex's rules could not be read: " + err.Error()
		} else if !allowed || restricts(requirements, strings.Fields(command)) {
			return "Codex's rules forbid `" + command + "`, or ask before running it"
		}
		return ""
	}
	// Each answer takes a run of Codex, so all are asked at once, and none twice.
	answers := map[string]func() string{}
	for _, check := range v.Checks {
		for _, command := range check.spellings {
			if answers[command] == nil {
				answers[command] = sync.OnceValue(func() string { return ask(command) })
				go answers[command]()
			}
		}
	}
	for i, check := range v.Checks {
		for _, command := range check.spellings {
			if refusal := answers[command](); refusal != "" {
				v.Checks[i].Status, v.Checks[i].Output = Forbidden, refusal
			}
		}
	}
}

// ruleFiles finds the administrator's rules, the user's, and the project's in or above the thread's folder or a check's.
func (v *verification) ruleFiles() (files []string) {
	root := v.Store.Repo.Root
	folders := []string{usercodex.SystemFolder(), v.Home.Codex, filepath.Join(root, ".codex")}
	for _, check := range append([]Check{{Dir: fromRoot(root, v.Dir)}}, v.Checks...) {
		for dir := check.Dir; dir != path.Dir(dir); dir = path.Dir(dir) {
			folders = append(folders, filepath.Join(root, dir, ".codex"))
		}
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		names, _ := fs.Glob(os.DirFS(folder), "rules/*.rules")
		for _, name := range names {
			files = append(files, filepath.Join(folder, name))
		}
	}
	return files
}

// restricts reports whether an administrator's requirements have a rule for a command. Theirs never allow one.
func restricts(requirements []byte, argv []string) bool {
	var file struct {
		Rules struct {
			Prefixes []struct {
				Pattern []struct {
					Token string
					AnyOf []string `toml:"any_of"`
				}
			} `toml:"prefix_rules"`
		}
	}
	_ = toml.Unmarshal(requirements, &file) // Codex does not start on a file that it cannot read
	for _, rule := range file.Rules.Prefixes {
		matches := len(rule.Pattern) <= len(argv)
		for i, word := range rule.Pattern {
			matches = matches && (word.Token == argv[i] || slices.Contains(word.AnyOf, argv[i]))
		}
		if matches {
			return true
		}
	}
	return false
}
