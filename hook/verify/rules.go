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

	"jevctl/agent/codex/cli"
)

// obeyRules marks the detected checks that Codex's rules forbid, or would ask about, under
// any usual spelling. Rules that cannot be read allow nothing.
func (j Job) obeyRules(ctx context.Context, codex cli.Codex, checks []Check) {
	root := j.Store.Repo.Root
	folders := []string{"/etc/codex", j.Home.Codex, filepath.Join(root, ".codex")}
	dirs := []string{fromRoot(root, j.Dir)}
	for _, check := range checks {
		dirs = append(dirs, check.Dir)
	}
	for _, dir := range dirs {
		for ; dir != path.Dir(dir); dir = path.Dir(dir) {
			folders = append(folders, filepath.Join(root, dir, ".codex"))
		}
	}
	var files []string
	for _, folder := range folders {
		names, _ := fs.Glob(os.DirFS(folder), "rules/*.rules")
		for _, name := range names {
			files = append(files, filepath.Join(folder, name))
		}
	}
	slices.Sort(files)
	files = slices.Compact(files)
	requirements, _ := os.ReadFile("/etc/codex/requirements.toml")

	var commands []string
	for _, check := range checks {
		commands = append(commands, check.spellings...)
	}
	slices.Sort(commands)
	commands = slices.Compact(commands)
	refusals := make([]string, len(commands))
	var asking sync.WaitGroup
	for i, command := range commands {
		asking.Go(func() {
			argv := strings.Fields(command)
			if allowed, err := codex.Allows(ctx, files, argv); err != nil {
				refusals[i] = "Codex's rules could not be read: " + err.Error()
			} else if !allowed || restricts(requirements, argv) {
				refusals[i] = "Codex's rules forbid `" + command + "`, or ask before running it"
			}
		})
	}
	asking.Wait()
	for i, command := range commands {
		for k, check := range checks {
			if refusals[i] != "" && slices.Contains(check.spellings, command) {
				checks[k].Status, checks[k].Output = Forbidden, refusals[i]
			}
		}
	}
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
