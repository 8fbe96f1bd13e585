package installer

import (
	"context"
	"errors"
	"path/filepath"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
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
	return []string{"balance.json", "cache", "codex.json", "details", "notices", "tasks", "workspaces.json", "writable-folders.txt"}
}
