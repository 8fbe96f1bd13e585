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

	"jevctl/agent/control"
	"jevctl/agent/privacy"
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
	Faults  []Problem `json:"faults"`
	Notices []Problem `json:"notices"`
	Next    string    `json:"next"`

	// Settings is nil if they cannot be used.
	Settings *config.Settings `json:"-"`
}

// Problem is something amiss, and its fix.
type Problem struct {
	Text string `json:"text"`
	Fix  string `json:"fix"`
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
	m, err := h.ReadManifest()
	s.fault(err)
	codexConfig, err := usercodex.ReadConfig(h)
	s.fault(err)
	s.Service, s.HooksTrusted = service.Kind(m.Service), installer.TrustStored(h, codexConfig)
	connection := installer.CheckConnection(codexConfig, m)
	s.Connected = connection == nil
	s.fault(connection)
	if !m.Stopped {
		s.fault(AgentProblem(agent, silence, m))
		if silence == nil {
			s.fault(installer.UpstreamProblem(ctx, m))
		}
	}
	s.fault(installer.CheckLoopback(h))

	settings, err := config.Load(h.Config())
	if s.fault(err); err == nil && agent.ConfigProblem != "" && agent.ConfigProblem != config.ErrSaving.Error() {
		s.Faults = append(s.Faults, Problem{agent.ConfigProblem, "run `jevctl service restart`"})
	} else if err == nil {
		s.Settings = &settings
	}
	_, noKey := keystore.Store{Dir: h.Dir}.Backend()
	s.HasKey = noKey == nil
	if s.Running() {
		s.HasKey = s.HasKey || agent.KeyProblem == ""
		s.noteAgent(agent)
	}
	if s.Settings != nil {
		s.fault(privacy.CheckExclude(s.Settings.Privacy.Exclude))
		s.noteRouting(ctx, h)
		week, notices, err := ReadActivity(h, s.Settings)
		s.fault(err)
		s.Week, s.Notices = week, append(s.Notices, notices...)
		s.GuardianOn = codexConfig.UsesGuardian() || week.Reviews > 0
	}
	s.Next = s.nextStep()
	return s
}

// Running reports whether the agent, and no mere forwarder, answered.
func (s *Status) Running() bool { return s.Agent != nil && s.Agent.Role == control.RoleAgent }

func (s *Status) fault(err error) {
	if err != nil {
		s.Faults = append(s.Faults, Problem{err.Error(), hint.Next(err)})
	}
}

func (s *Status) note(err error) {
	if err != nil {
		s.Notices = append(s.Notices, Problem{err.Error(), hint.Next(err)})
	}
}

// AgentProblem judges the answer to a status request, or the lack of one.
func AgentProblem(agent control.Status, silence error, m home.Manifest) error {
	start := "run `jevctl service start`"
	if service.Kind(m.Service) == service.None {
		start = "run `jevctl agent run`, or add the service with `jevctl install --apply`"
	}
	switch {
	case silence != nil && !errors.Is(silence, control.ErrNotRunning), errors.Is(silence, control.ErrPortTaken) && !m.Stopped:
		return silence
	case m.Stopped:
		return hint.With(errors.New("the service is stopped"), "%s", start)
	case silence != nil:
		return hint.With(errors.New("the agent is not running, so Codex waits for ever"), "%s; `jevctl rollback` also frees Codex", start)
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

func (s *Status) noteAgent(agent control.Status) {
	s.note(VersionProblem(agent))
	if s.HasKey && agent.KeyProblem != "" && agent.KeyProblem != keystore.ErrPending.Error() {
		s.Notices = append(s.Notices, Problem{"the agent cannot read the key: " + agent.KeyProblem, "unlock the keyring, or run `jevctl key set`"})
	}
	s.fault(RecordProblem(agent))
}

// RecordProblem is not nil if the agent cannot write its records.
func RecordProblem(agent control.Status) error {
	if agent.RecordProblem == "" {
		return nil
	}
	return hint.With(errors.New("records are being lost: "+agent.RecordProblem), "free some disk space, or make that folder writable")
}
