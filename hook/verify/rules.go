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
	if files = slices.Compact(files); len(files) == 0 {
		return
	}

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
			if allowed, err := codex.Allows(ctx, files, strings.Fields(command)); err != nil {
				refusals[i] = "Codex's rules could not be read: " + err.Error()
			} else if !allowed {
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
