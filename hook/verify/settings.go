package verify

import (
	"cmp"
	"path/filepath"
	"slices"

	"jevctl/agent/store/config"
	"jevctl/agent/util/realpath"
)

// A table is one of verify.projects, as it applies to one work tree.
type table struct {
	config.Project
	// dir is the folder that it covers, from the root.
	dir string
	// depth grows the further in it is, and is negative for a folder above the root.
	depth int
}

type tables []table

// tablesFor returns the tables that name a folder in or above the work tree at root, or in
// or above its repository's main worktree. The innermost comes first, and root's before the other's.
func tablesFor(settings config.Verify, root string) (found tables) {
	worktrees := append(realpath.Worktrees(root), root)
	for _, top := range slices.Compact([]string{root, worktrees[0]}) {
		for name, project := range settings.Projects {
			switch folder, ok := realpath.Resolve(realpath.ExpandHome(name)); {
			case ok && realpath.Within(folder, top):
				found = append(found, table{project, fromRoot(top, folder), len(folder) - len(top)})
			case ok && realpath.Within(top, folder):
				found = append(found, table{project, ".", len(folder) - len(top)})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b table) int { return b.depth - a.depth })
	return found
}

// at returns what the tables say of a folder, given from the root. The mode is "", and the checks nil, if none gives them.
func (all tables) at(dir string) (mode config.Mode, checks []Check) {
	for _, t := range all {
		if within(dir, t.dir) {
			if mode = cmp.Or(mode, t.Mode); checks == nil && t.Checks != nil {
				checks = checksIn(t.dir, t.Checks)
			}
		}
	}
	return mode, checks
}

func checksIn(dir string, commands []string) []Check {
	checks := []Check{}
	for _, command := range commands {
		checks = append(checks, Check{Command: command, Dir: dir})
	}
	return checks
}

// fromRoot gives the path of a folder of the work tree at root.
func fromRoot(root, folder string) string {
	here, _ := realpath.Resolve(folder)
	dir, _ := filepath.Rel(root, here)
	return filepath.ToSlash(dir)
}

// ModeIn is verify.mode for a thread that works in a folder.
func ModeIn(settings config.Verify, folder string) config.Mode {
	root := realpath.Project(folder)
	mode, _ := tablesFor(settings, root).at(fromRoot(root, folder))
	return cmp.Or(mode, settings.Mode)
}

// Configured returns the checks that the settings give a folder of the work tree at root:
// those of the innermost project that holds it, or else the general ones, which run in
// the root. It returns nil if they are to be detected, and an empty list for none.
func Configured(settings config.Verify, root, folder string) []Check {
	if _, checks := tablesFor(settings, root).at(fromRoot(root, folder)); checks != nil || len(settings.Checks) == 0 {
		return checks
	}
	return checksIn(".", settings.Checks)
}

// plan returns the checks for a change. Without configured ones it detects them, but a
// folder's own table still has the last word on what runs there.
func (v *verification) plan() (checks []Check) {
	root := v.Store.Repo.Root
	if checks = Configured(v.Settings.Verify, root, v.Dir); checks != nil {
		return checks
	}
	tables := tablesFor(v.Settings.Verify, root)
	threadMode, _ := tables.at(fromRoot(root, v.Dir))
	settled := func(file string) bool {
		mode, own := tables.at(file)
		if mode == config.ModeOff && threadMode != config.ModeOff {
			return true
		}
		checks = withChecks(checks, own)
		return own != nil
	}
	for _, check := range detect(v.project("."), slices.DeleteFunc(slices.Clone(v.Changed), settled), v.files) {
		if !settled(check.Dir) {
			checks = append(checks, check)
		}
	}
	return checks
}
