package config

import (
	"errors"
	"time"
)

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

func defaultPreflight() Preflight {
	return Preflight{
		Mode: ModeShadow, Source: SourceProxy, Observe: ObserveEligible,
		MinProbability: 0.85, MinConfidence: 0.75, MaxHazard: 0.15, MaxStateBytes: 64000,
		// This leaves time for the audit inside the two seconds that the native module waits.
		Timeout: Duration{1800 * time.Millisecond},
	}
}

func (p *Preflight) validate() error {
	errs := []error{
		oneOf("preflight.mode", p.Mode, ModeOff, ModeShadow, ModeEnforce),
		oneOf("preflight.source", p.Source, SourceProxy, SourceNative),
		oneOf("preflight.observe", p.Observe, ObserveEligible, ObserveAll),
		between("preflight.min_probability", p.MinProbability, 0, 1),
		between("preflight.min_confidence", p.MinConfidence, 0, 1),
		between("preflight.max_hazard", p.MaxHazard, 0, 1),
		between("preflight.max_state_bytes", p.MaxStateBytes, 1, 256000),
		// Guardian has only what is left of Codex's 90 seconds.
		between("preflight.timeout", p.Timeout.Duration, time.Millisecond, 30*time.Second),
	}
	for _, tool := range p.FastAllowTools {
		errs = append(errs, oneOf("preflight.fast_allow_tools", tool, "exec_command", "apply_patch"))
	}
	for _, class := range p.FastAllowClasses {
		errs = append(errs, oneOf("preflight.fast_allow_classes", class, "read", "git-local", "git-fetch", "gh-read"))
	}
	return errors.Join(errs...)
}
