package installer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/home"
	"jevctl/agent/keystore"
	"jevctl/installer/plan"
)

// purge deletes what a rollback keeps. It waits for a rollback in which every
// step succeeded, since repairing one that did not may need the backups.
func purge(p *plan.Plan, h home.Home) {
	if !exists(h.Dir) {
		return
	}
	p.Do(plan.Action{Title: "delete the key, and the settings, records and backups in " + h.Dir, Run: func(ctx context.Context) error {
		if p.Err() != nil {
			return errors.New("skipped, because an earlier step failed")
		}
		if err := (keystore.Store{Dir: h.Dir}).Delete(ctx); err != nil && !errors.Is(err, keystore.ErrNoKey) {
			return err
		}
		entries, err := os.ReadDir(h.Dir)
		for _, entry := range entries {
			if path := h.Path(entry.Name()); ourEntry(h, entry.Name()) {
				err = errors.Join(err, home.RemoveAll(path))
			} else if entry.Name() != "bin" {
				p.Notef("%s stays, since jevctl does not know it.", path)
			}
		}
		return err
	}})
	p.Prune(h.Dir)
}

// ourEntry reports whether jevctl made that entry of its home. A folder that
// JEVCTL_HOME names may hold the user's own files too.
func ourEntry(h home.Home, name string) bool {
	if h.Dir == filepath.Join(h.Codex, "jevctl") {
		return true
	}
	return filepath.Ext(name) == ".lock" || slices.Contains([]string{
		"agent.sock", "backups", "comparisons", "config.toml", "evaluation", "install.json", "journal.json", "key",
		"logs", "marketplace", "prices.toml", "probe.json", "records", "supervisor.pid", "workspaces.json",
	}, name)
}
