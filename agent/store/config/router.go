package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Router holds the routing policy.
type Router struct {
	Mode Mode `toml:"mode"`
	Send Send `toml:"send"`
	// Baseline is the "MODEL:EFFORT" that means "route me". Empty means the terra tier's pair.
	Baseline string `toml:"baseline"`
	Scope    Scope  `toml:"scope"`
	// MinProbability is how sure Jev must be before a call leaves the baseline.
	MinProbability float64 `toml:"min_probability"`
	// ControlShare is the share of threads that run as asked, for comparison with the routed ones.
	ControlShare float64  `toml:"control_share"`
	Timeout      Duration `toml:"timeout"`
	Tiers        Tiers    `toml:"tiers"`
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
		Mode: ModeShadow, Send: SendNothing, Scope: ScopeTurn,
		MinProbability: 0.75, Timeout: Duration{800 * time.Millisecond},
		Tiers: Tiers{
			Luna:     Tier{Efforts: []string{"medium"}},
			Terra:    Tier{Efforts: []string{"medium"}},
			Sol:      Tier{Efforts: []string{"high"}},
			Frontier: Tier{Efforts: []string{"high"}},
		},
	}
}

// routesFromTerra reports whether routing was turned on without a baseline, as the first release did it.
func (r *Router) routesFromTerra() bool { return r.Mode == ModeActive && r.Baseline == "" }

// firstReleaseRouter holds the defaults under which such a home was set up, and which it keeps.
func firstReleaseRouter() Router {
	r := defaultRouter()
	r.Scope, r.MinProbability, r.Tiers.Luna.Efforts = ScopeCall, 0.6, []string{"max"}
	return r
}

// Efforts lists the reasoning efforts that can be routed, lowest first. Codex's "ultra"
// and "persistent" are modes of its own, which never go on the wire.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} }

func (r *Router) validate() error {
	errs := []error{
		oneOf("router.mode", r.Mode, ModeOff, ModeShadow, ModeActive),
		oneOf("router.send", r.Send, SendNothing, SendFacts, SendRequest),
		oneOf("router.scope", r.Scope, ScopeCall, ScopeTurn),
		between("router.min_probability", r.MinProbability, 0, 1),
		between("router.control_share", r.ControlShare, 0, 1),
		between("router.timeout", r.Timeout.Duration, time.Millisecond, time.Minute),
	}
	switch model, effort, _ := strings.Cut(r.Baseline, ":"); {
	case r.Baseline == "" && len(r.Tiers.Terra.Efforts) == 0:
		errs = append(errs, errors.New("router.tiers.terra.efforts is empty, but terra is the baseline until router.baseline names another"))
	case r.Baseline != "" && (model == "" || strings.ContainsAny(model, " \t\r\n") || !slices.Contains(Efforts(), effort)):
		errs = append(errs, fmt.Errorf(`router.baseline is %q, but must be MODEL:EFFORT, such as "gpt-6.2-sol:medium", with one of the efforts %s`,
			r.Baseline, strings.Join(Efforts(), ", ")))
	}
	for _, name := range TierNames() {
		for _, effort := range r.Tiers.Named(name).Efforts {
			errs = append(errs, oneOf("router.tiers."+name+".efforts", effort, Efforts()...))
		}
	}
	return errors.Join(errs...)
}
