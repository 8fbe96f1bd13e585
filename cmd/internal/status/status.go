// Package status says what jevctl is doing now, and what its user should do next.
//
// What the agent is doing is asked of the agent itself, never inferred from a
// service manager. Reading a status changes nothing, sends nothing off the
// machine and leaves the keyring alone.
package status

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"jevctl/agent/control"
	"jevctl/agent/privacy"
	"jevctl/agent/router"
	"jevctl/agent/router/checkup"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/agent/util/version"
	"jevctl/installer"
	"jevctl/installer/service"
)

// Status is jevctl at one moment.
type Status struct {
	Installed bool `json:"installed"`
	// Agent is nil if nothing answers on the socket.
	Agent   *control.Status `json:"agent"`
	Service service.Kind    `json:"service"`
	// Connected means that Codex's config points at this proxy.
	Connected    bool `json:"connected"`
	HooksTrusted bool `json:"hooks_trusted"`
	// HasKey means that the agent has a key or, with no agent, that one is stored.
	HasKey bool `json:"has_key"`
	// GuardianOn means that Codex sends approvals to Guardian, so that the preflight has work.
	GuardianOn bool     `json:"guardian_on"`
	Routing    Routing  `json:"routing"`
	Week       Activity `json:"last_7_days"`
	// Faults keep jevctl from working. Notices say why it does less than its settings suggest.
	Faults  Problems `json:"faults"`
	Notices Problems `json:"notices"`
	Next    string   `json:"next"`

	// Settings is nil if they cannot be used.
	Settings *config.Settings `json:"-"`
}

// Routing is what is routed down to what, or would be once the router is enabled.
type Routing struct {
	// Baseline and Lighter are "MODEL:EFFORT", and empty if nothing can be routed.
	Baseline string   `json:"baseline"`
	Lighter  []string `json:"lighter"`
	// Stopped means that the router is enabled, but a fault keeps it from routing.
	Stopped bool           `json:"stopped"`
	Lineup  *router.Lineup `json:"-"`
}

// Problem is something amiss, and its fix.
type Problem struct {
	Text string `json:"text"`
	Fix  string `json:"fix"`
}

// Problems are in the order in which to mend them.
type Problems []Problem

func (p *Problems) add(errs ...error) {
	for _, err := range errs {
		if err != nil {
			*p = append(*p, Problem{err.Error(), hint.Next(err)})
		}
	}
}

// Read finds the status. Whatever cannot be read becomes a fault.
func Read(ctx context.Context, h home.Home) Status {
	s := Status{Installed: installer.Installed(h)}
	agent, silence := service.Find(ctx, h)
	if silence == nil {
		s.Agent = &agent
	}
	if !s.Installed {
		s.Next = "run `jevctl install` to see what it would change"
		return s
	}
	m, manifestErr := h.ReadManifest()
	codexConfig, codexErr := usercodex.ReadConfig(h)
	connection := installer.CheckConnection(codexConfig, m)
	s.Service, s.HooksTrusted, s.Connected = service.Kind(m.Service), installer.TrustStored(h, codexConfig), connection == nil
	s.Faults.add(manifestErr, codexErr, connection)
	if !m.Stopped {
		s.Faults.add(AgentProblem(agent, silence, m))
		if silence == nil {
			s.Faults.add(installer.UpstreamProblem(ctx, m))
		}
	}
	settings, settingsErr := config.Load(h.Config())
	if settingsErr == nil && agent.ConfigProblem != "" && agent.ConfigProblem != config.ErrSaving.Error() {
		settingsErr = hint.With(errors.New(agent.ConfigProblem), "run `jevctl service restart`")
	}
	s.Faults.add(installer.CheckLoopback(h), settingsErr, RecordProblem(agent))

	_, noKey := keystore.Store{Dir: h.Dir}.Backend()
	s.HasKey = noKey == nil || s.Running() && agent.KeyProblem == ""
	if s.Running() {
		s.Notices.add(VersionProblem(agent))
	}
	if s.HasKey && CannotReadKey(agent) {
		s.Notices = append(s.Notices, Problem{"the agent cannot read the key: " + agent.KeyProblem, "unlock the keyring, or run `jevctl key set`"})
	}
	if settingsErr != nil {
		s.Next = s.Faults[0].Fix
		return s
	}
	s.Settings = &settings
	s.Faults.add(privacy.CheckExclude(settings.Privacy.Exclude))

	// Running Codex and reading the records are all that is slow, so they overlap.
	var routing checkup.Result
	var examining sync.WaitGroup
	if settings.Enabled && settings.Router.Mode != config.ModeOff {
		examining.Go(func() { routing = checkup.Examine(ctx, h, &settings, usercodex.Find(h)) })
	}
	week, notices, unreadable := ReadActivity(h, &settings)
	examining.Wait()
	s.noteRouting(routing)
	s.Faults.add(unreadable)
	s.Week, s.Notices, s.GuardianOn = week, append(s.Notices, notices...), codexConfig.UsesGuardian() || week.Reviews > 0
	s.Next = s.nextStep(ctx, h, routing)
	return s
}

// Running reports whether the agent, and no mere forwarder, answered.
func (s *Status) Running() bool { return s.Agent != nil && s.Agent.Role == control.RoleAgent }

func (s *Status) noteRouting(r checkup.Result) {
	if r.Lineup != nil {
		s.Routing.Lineup, s.Routing.Baseline = r.Lineup, r.Lineup.Baseline.Pair.String()
		for _, option := range r.Lineup.Lighter() {
			s.Routing.Lighter = append(s.Routing.Lighter, option.Pair.String())
		}
	}
	if s.Settings.Enabled && s.Settings.Router.Mode == config.ModeActive {
		s.Routing.Stopped = r.Stopped != nil || !s.Connected || !s.Running()
		if s.Connected { // otherwise that fault has been named, and comes first
			s.Faults.add(r.Stopped)
		}
		s.Notices.add(r.Outdated)
	} else if r.Lineup != nil {
		s.Notices.add(r.Stopped)
	}
}

// nextStep is the first fault's fix, or else what comes next on the way to routing.
func (s *Status) nextStep(ctx context.Context, h home.Home, routing checkup.Result) string {
	switch r, p := s.Settings.Router, s.Settings.Preflight; {
	case len(s.Faults) > 0:
		return s.Faults[0].Fix
	case !s.Settings.Enabled:
		return "switch jevctl back on with `jevctl on`"
	case !s.HasKey:
		return "store your TypeSafe key with `jevctl key set`"
	case r.Mode != config.ModeOff && r.Send == config.SendNothing:
		return "let Jev see what you type, so that it can judge how hard it is: `jevctl config set router.send request`"
	case r.Mode == config.ModeShadow:
		var refusal error // of `jevctl router enable`
		if routing.Lineup == nil {
			refusal = routing.Stopped
		} else if r.Scope == config.ScopeCall { // the first release wrote this scope into every home
			refusal = installer.RequireProof(ctx, h, routing.Lineup)
		}
		if refusal != nil {
			return fmt.Sprintf("%v; %s", refusal, hint.Next(refusal))
		}
		return fmt.Sprintf("turn routing on with `jevctl router enable`; `jevctl router replay --send %s` first tries it on your past threads", r.Send)
	case !s.HooksTrusted:
		return "trust jevctl's hooks: " + installer.TrustStep
	case p.Mode == config.ModeShadow && p.AllowRemoteContext && s.Week.Eligible > 0:
		return "see whether routing pays with `jevctl report`, and whether Jev could stand in for Guardian with `jevctl preflight approve`"
	}
	return "see whether it pays with `jevctl report`"
}

// AgentProblem judges the answer to a status request, or the lack of one.
func AgentProblem(agent control.Status, silence error, m home.Manifest) error {
	start := "run `jevctl service start`"
	if service.Kind(m.Service) == service.None && !m.Stopped {
		start = "run `jevctl agent run`, or add the service with `jevctl install --apply`"
	}
	switch {
	case silence != nil && !errors.Is(silence, control.ErrNotRunning), errors.Is(silence, control.ErrPortTaken) && !m.Stopped:
		return silence
	case m.Stopped:
		return hint.With(errors.New("the agent is stopped, and Codex goes straight upstream"), "%s", start)
	case silence != nil:
		return hint.With(errors.New("the agent is not running, so Codex cannot reach its model and waits for ever"), "%s; `jevctl rollback` also frees Codex", start)
	case agent.Role != control.RoleAgent:
		return hint.With(errors.New("only a forwarder is running"), "%s", start)
	}
	return nil
}

// VersionProblem is not nil if the agent is from another release than this command.
func VersionProblem(agent control.Status) error {
	if agent.Version == version.String() {
		return nil
	}
	return hint.With(fmt.Errorf("the agent is version %s, but this command is %s", agent.Version, version.String()),
		"run `jevctl install --apply` with the one that you want")
}

// RecordProblem is not nil if the agent cannot write its records.
func RecordProblem(agent control.Status) error {
	if agent.RecordProblem == "" {
		return nil
	}
	return hint.With(errors.New("records are being lost: "+agent.RecordProblem), "free some disk space, or make that folder writable")
}

// CannotReadKey reports whether the agent has tried to read a key, and failed.
func CannotReadKey(agent control.Status) bool {
	return agent.KeyProblem != "" && agent.KeyProblem != keystore.ErrPending.Error()
}
