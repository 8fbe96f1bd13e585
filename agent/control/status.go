package control

import (
	"cmp"
	"context"
	"time"

	"jevctl/agent/store/config"
)

// Role is what holds the proxy's port.
type Role string

// The roles.
const (
	RoleAgent     Role = "agent"
	RoleForwarder Role = "forwarder"
)

// Status is what the running process says of itself.
type Status struct {
	Role    Role      `json:"role"`
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Port    int       `json:"port"`
	Started time.Time `json:"started"`
	// Home is the jevctl home that it runs from.
	Home string `json:"home,omitzero"`
	// Parent is the id of the process that started it.
	Parent int `json:"parent,omitzero"`
	// Enabled is false when the kill switch is off or there is a ConfigProblem.
	Enabled bool `json:"enabled"`
	// Models gives each tier's model, as far as the agent has resolved it.
	Models map[string]string `json:"models,omitzero"`
	// The problems are empty when all is well.
	ConfigProblem string `json:"config_problem,omitzero"`
	KeyProblem    string `json:"key_problem,omitzero"`
	RecordProblem string `json:"record_problem,omitzero"`
	// JevProblem is the reason why the latest request to Jev failed.
	JevProblem string `json:"jev_problem,omitzero"`
}

// Serve is the Handler of a process whose status never changes.
func (s Status) Serve(context.Context, []byte) (any, error) { return s, nil }

// ModelOf is the model of a tier: the one that the settings name, or else the one
// that the agent resolved. It is empty if neither is known.
func (s Status) ModelOf(settings config.Settings, tier string) string {
	return cmp.Or(settings.Router.Tiers.Named(tier).Model, s.Models[tier])
}
