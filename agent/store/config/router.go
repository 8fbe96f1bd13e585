package config

import (
	"errors"
	"time"
)

// Router holds the routing policy.
type Router struct {
	Mode  Mode  `toml:"mode"`
	Send  Send  `toml:"send"`
	Scope Scope `toml:"scope"`
	// MinProbability is the floor on the probability of the option that Jev chose.
	MinProbability float64  `toml:"min_probability"`
	Timeout        Duration `toml:"timeout"`
	Tiers          Tiers    `toml:"tiers"`
}

// Send is the user's consent to what a routing question may hold.
type Send string

// The levels of consent.
const (
	SendNothing Send = "nothing"
	SendFacts   Send = "facts"
	SendRequest Send = "request"
)

// Scope is how long one choice holds.
type Scope string

// The scopes.
const (
	ScopeCall Scope = "call"
	ScopeTurn Scope = "turn"
)

// Tiers gives each role a model.
type Tiers struct {
	Luna     Tier `toml:"luna"`
	Terra    Tier `toml:"terra"`
	Sol      Tier `toml:"sol"`
	Frontier Tier `toml:"frontier"`
}

// Tier is a model and the efforts at which it is offered.
type Tier struct {
	// Model, when empty, is the newest of its kind in Codex's catalogue.
	Model string `toml:"model"`
	// Efforts, when empty, disables the tier. The first is the tier's own effort.
	Efforts []string `toml:"efforts"`
}

// The names of the tiers.
const (
	Luna     = "luna"
	Terra    = "terra"
	Sol      = "sol"
	Frontier = "frontier"
)

// TierNames lists the tiers, cheapest first.
func TierNames() []string { return []string{Luna, Terra, Sol, Frontier} }

// Named returns the tier of that name, or nil.
func (t *Tiers) Named(name string) *Tier {
	switch name {
	case Luna:
		return &t.Luna
	case Terra:
		return &t.Terra
	case Sol:
		return &t.Sol
	case Frontier:
		return &t.Frontier
	}
	return nil
}

func defaultRouter() Router {
	return Router{
		Mode: ModeShadow, Send: SendNothing, Scope: ScopeCall,
		MinProbability: 0.6, Timeout: Duration{800 * time.Millisecond},
		Tiers: Tiers{
			Luna:     Tier{Efforts: []string{"max"}},
			Terra:    Tier{Efforts: []string{"medium"}},
			Sol:      Tier{Efforts: []string{"high"}},
			Frontier: Tier{Efforts: []string{"high"}},
		},
	}
}

func (r *Router) validate() error {
	errs := []error{
		oneOf("router.mode", r.Mode, ModeOff, ModeShadow, ModeActive),
		oneOf("router.send", r.Send, SendNothing, SendFacts, SendRequest),
		oneOf("router.scope", r.Scope, ScopeCall, ScopeTurn),
		between("router.min_probability", r.MinProbability, 0, 1),
		between("router.timeout", r.Timeout.Duration, time.Millisecond, time.Minute),
	}
	if len(r.Tiers.Terra.Efforts) == 0 {
		errs = append(errs, errors.New("router.tiers.terra.efforts is empty, but terra is the baseline and needs an effort"))
	}
	for _, name := range TierNames() {
		for _, effort := range r.Tiers.Named(name).Efforts {
			// Codex's "ultra" and "persistent" are modes of its own, which never go on the wire.
			errs = append(errs, oneOf("router.tiers."+name+".efforts", effort, "none", "minimal", "low", "medium", "high", "xhigh", "max"))
		}
	}
	return errors.Join(errs...)
}
