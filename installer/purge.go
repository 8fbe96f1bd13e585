package installer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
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
		_ = os.Remove(config.OffMarker(h.Config())) // there seldom is one
		entries, err := os.ReadDir(h.Dir)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == "bin" || name == plan.LockName:
			case ourEntry(h, name):
				err = errors.Join(err, home.RemoveAll(h.Path(name)))
			default:
				p.Notef("%s stays, since jevctl does not know it.", h.Path(name))
			}
		}
		return err
	}})
	// This may be the running program, which starts itself to reach the keyring. So it
	// goes after the key, and stays for another try if anything has failed.
	p.DiscardIf(h.Binary(), p.Whole)
	p.Finally = func(_ context.Context, err error) error {
		if err == nil {
			_ = os.Remove(h.Path(plan.LockName)) // Windows cannot delete it while it is held
		}
		return err
	}
	p.Prune(filepath.Dir(h.Binary()), h.Dir)
}

// ourEntry reports whether jevctl made that entry of its home. A folder that
// JEVCTL_HOME names may hold the user's own files too.
func ourEntry(h home.Home, name string) bool {
	if h.Dir == filepath.Join(h.Codex, "jevctl") {
		return true
	}
	return slices.Contains(append(workingState(),
		"agent.lock", "agent.sock", "backups", "comparisons", "config.toml", "evaluation", "install.json", "journal.json", "key",
		"logon-task.xml", "logs", "marketplace", "plan.lock", "prices.toml", "probe.json", "records", "service.lock",
		"supervisor.lock", "supervisor.pid",
	), name)
}

// requireOwnFolder refuses a home whose config.toml would be Codex's, or in which
// a rollback could take the user's own folders for ours.
func requireOwnFolder(h home.Home) error {
	ours, _ := realpath.Resolve(h.Dir)
	user, _ := os.UserHomeDir()
	holds := func(other string) bool {
		other, ok := realpath.Resolve(other)
		return ok && realpath.Within(other, ours)
	}
	entries, _ := os.ReadDir(h.Dir) // a missing home has none
	foreign := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !ourEntry(h, e.Name()) })
	likeOurs := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.IsDir() && ourEntry(h, e.Name()) })
	if holds(h.Codex) || holds(user) || foreign && likeOurs && !hasBeenOurs(h) {
		return hint.With(fmt.Errorf("jevctl's home %s is not a folder of its own", h.Dir), "unset JEVCTL_HOME, or name a new folder")
	}
	return nil
}

func hasBeenOurs(h home.Home) bool {
	_, noKey := keystore.Store{Dir: h.Dir}.Backend()
	return exists(h.Manifest()) || plan.Used(h) || noKey == nil
}
