package control

import (
	"cmp"

	"jevctl/agent/config"
)

// ModelOf is the model of a tier: the one that the settings name, or else the one
// that the agent resolved. It is empty if neither is known.
func (s Status) ModelOf(settings config.Settings, tier string) string {
	return cmp.Or(settings.Router.Tiers.Named(tier).Model, s.Models[tier])
}
