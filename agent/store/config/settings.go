// Package config reads and watches jevctl's settings. A file that is missing,
// empty, invalid or writable by others yields no settings at all, never the
// defaults, so that a damaged file cannot switch anything on.
package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Settings is config.toml. The zero value is switched off.
type Settings struct {
	// Enabled is the kill switch.
	Enabled   bool      `toml:"enabled"`
	Codex     Codex     `toml:"codex"`
	Privacy   Privacy   `toml:"privacy"`
	Jev       Jev       `toml:"jev"`
	Keyring   Keyring   `toml:"keyring"`
	Router    Router    `toml:"router"`
	Preflight Preflight `toml:"preflight"`
	Verify    Verify    `toml:"verify"`
}

// Default sends nothing to TypeSafe and changes no call.
func Default() Settings {
	return Settings{
		Enabled: true,
		Jev:     Jev{BaseURL: "https://api.typesafe.ai", Model: "jev-1.14.0"},
		Router: Router{
			Mode: ModeShadow, Send: SendNothing, Scope: ScopeTurn,
			MinProbability: 0.75, Timeout: Duration{800 * time.Millisecond},
			Tiers: Tiers{
				Luna:     Tier{Efforts: []string{"medium"}},
				Terra:    Tier{Efforts: []string{"medium"}},
				Sol:      Tier{Efforts: []string{"high"}},
				Frontier: Tier{Efforts: []string{"high"}},
			},
		},
		Preflight: Preflight{
			Mode: ModeShadow, Source: SourceProxy, Observe: ObserveEligible,
			MinProbability: 0.85, MinConfidence: 0.75, MaxHazard: 0.15, MaxStateBytes: 64000,
			// This leaves time for the audit inside the two seconds that the native module waits.
			Timeout: Duration{1800 * time.Millisecond},
		},
		Verify: Verify{Mode: ModeRouted, Tier: Sol, MaxCycles: 2, Timeout: Duration{2 * time.Minute}},
	}
}

// Codex says which Codex is the user's.
type Codex struct {
	// Program is absolute or under "~". Empty means the one that last ran our hook.
	Program string `toml:"program"`
}

// Privacy binds both the router and the preflight.
type Privacy struct {
	// Exclude lists folders, absolute or under "~", whose threads send nothing to Jev.
	Exclude []string `toml:"exclude"`
}

// Keyring says where `jevctl key set` stores the key.
type Keyring struct {
	// Backend, when empty, is the operating system's store, or a file where there is none.
	Backend string `toml:"backend"`
}

// Mode says how far a feature acts. Each feature accepts only some of the values.
type Mode string

// The modes.
const (
	ModeOff     Mode = "off"
	ModeShadow  Mode = "shadow"
	ModeActive  Mode = "active"
	ModeEnforce Mode = "enforce"
	ModeRouted  Mode = "routed"
	ModeAlways  Mode = "always"
)

// Jev says which service answers, and as which model.
type Jev struct {
	BaseURL string `toml:"base_url"`
	Model   string `toml:"model"`
	// ExpectedModel is the id that replies must carry, when a gateway echoes another than Model.
	ExpectedModel string `toml:"expected_model"`
	// ShadowModel is a second version or alias, which the router scores beside Model and never obeys.
	ShadowModel string `toml:"shadow_model"`
	// Proxy is the only outbound proxy that requests to Jev use.
	Proxy string `toml:"proxy"`
}

// Expected is the model id that a reply must carry.
func (j Jev) Expected() string { return cmp.Or(j.ExpectedModel, j.Model) }

// Pinned reports whether replies name one fixed version. Thresholds hold for one
// version only, so an alias such as jev-latest never acts.
func (j Jev) Pinned() bool { return strings.ContainsAny(j.Expected(), "0123456789") }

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
	return map[string]*Tier{Luna: &t.Luna, Terra: &t.Terra, Sol: &t.Sol, Frontier: &t.Frontier}[name]
}

// Efforts lists the reasoning efforts that can be routed, lowest first. Codex's "ultra"
// and "persistent" are modes of its own, which never go on the wire.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} }

// Preflight holds the approval policy and its rollout controls.
type Preflight struct {
	Mode Mode `toml:"mode"`
	// AllowRemoteContext is the user's consent to send a review's evidence to Jev.
	AllowRemoteContext    bool         `toml:"allow_remote_context"`
	Source                ReviewSource `toml:"source"`
	AllowProxyEnforcement bool         `toml:"allow_proxy_enforcement"`
	Observe               Observe      `toml:"observe"`
	FastAllowTools        []string     `toml:"fast_allow_tools"`
	FastAllowClasses      []string     `toml:"fast_allow_classes"`
	ApprovedPolicyHashes  []string     `toml:"approved_policy_hashes"`
	ApprovedQuestionHash  string       `toml:"approved_question_hash"`
	EnableFastDeny        bool         `toml:"enable_fast_deny"`
	MinProbability        float64      `toml:"min_probability"`
	MinConfidence         float64      `toml:"min_confidence"`
	MaxHazard             float64      `toml:"max_hazard"`
	MaxStateBytes         int          `toml:"max_state_bytes"`
	// Timeout bounds the fixed rules and Jev together, for a review that Codex waits for.
	Timeout Duration `toml:"timeout"`
}

// ReviewSource is the one place from which reviews are taken.
type ReviewSource string

// The sources.
const (
	SourceProxy  ReviewSource = "proxy"
	SourceNative ReviewSource = "native"
)

// Observe says which reviews are scored in shadow.
type Observe string

// The choices of what to observe.
const (
	ObserveEligible Observe = "eligible"
	ObserveAll      Observe = "all"
)

// Verify says which finished tasks are verified, and how.
type Verify struct {
	Mode Mode `toml:"mode"`
	// Checks are shell commands. With none, they are detected from the project's files.
	Checks []string `toml:"checks"`
	// Tier is the judge.
	Tier      string   `toml:"tier"`
	MaxCycles int      `toml:"max_cycles"`
	Timeout   Duration `toml:"timeout"`
	// Projects replaces Mode and Checks inside each folder that it names, in every worktree.
	Projects map[string]Project `toml:"projects"`
}

// Project holds the settings of one folder.
type Project struct {
	Mode Mode `toml:"mode,omitzero"`
	// Checks is nil if the table leaves it out. An empty list means no checks.
	Checks []string `toml:"checks,omitzero"`
}

// Duration is written as "800ms" or "2m".
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(strings.ReplaceAll(string(text), " ", "")); err != nil {
		return fmt.Errorf(`%q is not a duration with a unit, such as "800ms" or "2m"`, text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
