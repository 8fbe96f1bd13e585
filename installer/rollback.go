package installer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"jevctl/agent/control"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
	"jevctl/installer/plan"
	"jevctl/installer/plugin"
	"jevctl/installer/service"
	"jevctl/installer/tomledit"
)

// RollbackOptions are the user's choices for a rollback.
type RollbackOptions struct {
	// Now leaves no forwarder for the Codex threads that are open.
	Now bool
	// Purge also deletes the settings, records, backups and key.
	Purge bool
}

// Rollback plans the undoing of all that was installed. It needs no agent,
// network or settings, and a step that is refused leaves the others to run. The
// receipt stays until all have succeeded, so running it again finishes the job.
func Rollback(ctx context.Context, h home.Home, options RollbackOptions) (*plan.Plan, error) {
	if err := requireOwnFolder(h); err != nil {
		return nil, err
	}
	p := &plan.Plan{KeepGoing: true, Urgent: true}
	if !options.Purge {
		p.Dispensable = h.Dir
	}
	r, err := readReceipt(h)
	p.Refuse(err)

	connected := r.restoreCodex(p, h)
	plugin.Remove(p, h)
	p.Prune(r.NewFolders...)
	r.revertSource(ctx, p, h)
	if connected {
		p.Notef("The agent keeps running, because Codex still points at it and would wait for ever without it.")
		return p, nil
	}
	if pointsAtUs(h) { // a write can still fail, as on a full disk
		p.Do(plan.Action{Title: "check that Codex points upstream again", Vital: true, Run: func(context.Context) error {
			if pointsAtUs(h) {
				return hint.With(errors.New("the agent keeps running, because Codex still points at it"), "run `jevctl rollback` again")
			}
			return nil
		}})
	}
	r.dropExemption(p, h)
	removeAgent(ctx, p, h, options)
	if p.Whole() {
		p.DiscardIf(receiptPath(h), p.Whole)
	}
	if options.Purge {
		purge(p, h)
	}
	return p, nil
}

// restoreCodex takes our entries out of Codex's two files. It reports whether a
// working Codex will still be calling the proxy afterwards.
func (r receipt) restoreCodex(p *plan.Plan, h home.Home) (connected bool) {
	restored := r.changeCodex(p, h, nil, func(config *tomledit.Document) {
		r.restoreDefaults(config)
		r.pointBack(config)
		plugin.Unregister(config)
	})
	return !restored && pointsAtUs(h)
}

func pointsAtUs(h home.Home) bool {
	config, _ := usercodex.ReadConfig(h) // Codex does not start with one that cannot be read
	return isOurs(config.BaseURL)
}

func removeAgent(ctx context.Context, p *plan.Plan, h home.Home, options RollbackOptions) {
	m, err := h.ReadManifest()
	if err != nil {
		m = home.Manifest{} // the service is then found by what is on disk
	} else {
		// Marked first, so that a thread that starts now does not revive the agent.
		m.Stopped = true
		writeJSON(p, h.Manifest(), m)
	}
	s := service.New(h, m)
	status, _ := s.Status(ctx) // no answer leaves the role empty
	remove := removeService(s)
	active := Installed(h) || status.Role == control.RoleAgent || len(remove.Writes) > 0 || p.Len() > 0
	if active {
		p.Do(remove)
	}

	holders := 0
	if !options.Now && m.Port != 0 && (active || status.Role == control.RoleForwarder) {
		holders = s.Holders(status)
	}
	switch {
	case holders > 0 && active:
		p.Do(plan.Action{Title: "leave a forwarder for open Codex threads", Run: func(ctx context.Context) error {
			_, err := s.LeaveForwarder(ctx)
			return err
		}})
	case holders == 0 && status.Role == control.RoleForwarder:
		p.Do(plan.Action{Title: "stop the forwarder", Run: s.StopForwarder})
	}
	if holders > 0 {
		p.Notef("Codex is running, and its open threads keep the proxy's URL. A forwarder (no key, no Jev, no records) serves " +
			"them, and exits when that Codex does. `jevctl rollback --now` ends it at once.")
	}
	// The hooks of open threads go on running this copy.
	if holders == 0 && !options.Purge {
		p.Discard(h.Binary())
		p.Prune(filepath.Dir(h.Binary()))
	}
	for _, name := range workingState() {
		p.Discard(h.Path(name))
	}
}

// workingState names what the agent and the hooks keep in the home only for their own use.
func workingState() []string {
	return []string{"balance.json", "cache", "codex.json", "details", "notices", "tasks", "workspaces.json", "writable"}
}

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
