package installer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

// installAgent adds the agent's files, and whatever it takes to have an agent
// running from exactly those.
func installAgent(ctx context.Context, p *plan.Plan, h home.Home, r receipt, old, m home.Manifest) {
	self, unknown := os.Executable()
	binary, err := plan.Read(self)
	if binary == nil || err != nil {
		p.Refuse(errors.Join(fmt.Errorf("cannot read this program, %s", self), unknown, err))
	}
	was, now := service.New(h, old), service.New(h, m)
	status, _ := was.Status(ctx) // no answer leaves the role empty
	served := was.Kind() != service.None && !old.Stopped

	// The earlier agent can only come back once its files have.
	disturbed := false
	p.AfterUndo = func(ctx context.Context) (err error) {
		switch {
		case disturbed && served:
			err = was.Restart(ctx)
		case disturbed && status.Role == control.RoleForwarder:
			_, err = was.LeaveForwarder(ctx)
		}
		return err
	}
	p.Finally = func(ctx context.Context, err error) error {
		if err != nil && disturbed && served {
			return freeCodex(ctx, h, err)
		}
		if err == nil && now.RefusedAtLogon(ctx) {
			p.Notef("Windows lets nothing of ours start at logon. jevctl's hooks then start the agent, " +
				"once you have trusted them; so does `jevctl service start`.")
		}
		return err
	}
	writeJSON(p, receiptPath(h), r)
	before := p.Len()
	p.Write(h.Binary(), 0o700, binary)
	writeJSON(p, h.Manifest(), m)
	outdated := p.Len() > before || replacedUnder(h, status)

	do := func(a plan.Action) {
		run := a.Run
		a.Run = func(ctx context.Context) error { disturbed = true; return run(ctx) }
		p.Do(a)
	}
	if was.Kind() != service.None && was.Kind() != now.Kind() && Installed(h) {
		p.Refuse(was.CanStop(ctx))
		do(removeService(was))
	}
	if now.Kind() == service.None {
		if status.Role == control.RoleForwarder {
			do(plan.Action{Title: "stop the forwarder, so that `jevctl agent run` can take its port", Run: was.StopForwarder})
		} else if outdated && status.Role == control.RoleAgent && !served {
			p.Notef("Restart your `jevctl agent run`: it is still using the earlier program or manifest.")
		}
		return
	}
	start := plan.Action{Title: "start the agent under " + now.Kind().Describe(), Run: now.Start}
	if outdated {
		start.Run = now.Restart
	}
	for _, unit := range now.Files() {
		current, err := plan.Read(unit.Path)
		if p.Refuse(err); !bytes.Equal(current, unit.Data) {
			start.Writes = append(start.Writes, plan.Change{Path: unit.Path, Before: current, After: unit.Data})
		}
	}
	if !served || was.Kind() != now.Kind() {
		start.Undo = now.Uninstall
	}
	if outdated || len(start.Writes) > 0 || status.Role != control.RoleAgent || CheckHealth(ctx, m) != nil {
		do(start)
		p.Do(healthCheck(m))
	}
}

// replacedUnder reports whether the program is newer than the agent that runs it,
// as after an upgrade that was killed half way.
func replacedUnder(h home.Home, agent control.Status) bool {
	program, err := os.Stat(h.Binary())
	return err == nil && agent.Role == control.RoleAgent && program.ModTime().After(agent.Started) && program.ModTime().Before(time.Now())
}

func removeService(s service.Service) plan.Action {
	a := plan.Action{Title: "stop the agent and remove its service", Run: s.Uninstall}
	for _, unit := range s.Files() {
		if exists(unit.Path) {
			a.Writes = append(a.Writes, plan.Change{Path: unit.Path})
		}
	}
	return a
}
