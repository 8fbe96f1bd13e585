package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Verify says which finished tasks are verified, and how.
type Verify struct {
	Mode Mode `toml:"mode"`
	// Checks are shell commands. With none, they are detected from the project's files.
	Checks []string `toml:"checks"`
	// Tier is the judge.
	Tier      string   `toml:"tier"`
	MaxCycles int      `toml:"max_cycles"`
	Timeout   Duration `toml:"timeout"`
	// Projects replaces Mode and Checks inside each folder that it names, in every worktree.
	Projects map[string]Project `toml:"projects"`
}

// Project holds the settings of one folder.
type Project struct {
	Mode Mode `toml:"mode,omitzero"`
	// Checks is nil if the table leaves it out. An empty list means no checks.
	Checks []string `toml:"checks,omitzero"`
}

func defaultVerify() Verify {
	return Verify{Mode: ModeRouted, Tier: Sol, MaxCycles: 2, Timeout: Duration{2 * time.Minute}}
}

func (v *Verify) validate() error {
	checks := slices.Clone(v.Checks)
	var modes error
	for name, project := range v.Projects {
		checks = append(checks, project.Checks...)
		modes = errors.Join(modes, oneOf(fmt.Sprintf("verify.projects.%q.mode", name), cmp.Or(project.Mode, ModeOff), ModeOff, ModeRouted, ModeAlways))
	}
	var blank error
	if slices.ContainsFunc(checks, func(command string) bool { return strings.TrimSpace(command) == "" }) {
		blank = errors.New("verify has a blank check, which would always pass")
	}
	return errors.Join(
		blank, modes,
		oneOf("verify.mode", v.Mode, ModeOff, ModeRouted, ModeAlways),
		oneOf("verify.tier", v.Tier, TierNames()...),
		between("verify.max_cycles", v.MaxCycles, 0, 10),
		between("verify.timeout", v.Timeout.Duration, time.Second, 30*time.Minute),
		folders("verify.projects", slices.Sorted(maps.Keys(v.Projects))),
	)
}
