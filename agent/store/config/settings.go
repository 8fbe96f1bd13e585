// Package config reads and watches jevctl's settings. A file that is missing,
// empty, invalid or writable by others yields no settings at all, never the
// defaults, so that a damaged file cannot switch anything on.
package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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

// Default sends nothing to TypeSafe and changes no call.
func Default() Settings {
	return Settings{
		Enabled:   true,
		Jev:       Jev{BaseURL: "https://api.typesafe.ai", Model: "jev-1.14.0"},
		Router:    defaultRouter(),
		Preflight: defaultPreflight(),
		Verify:    defaultVerify(),
	}
}

func (s *Settings) validate() error {
	return errors.Join(
		s.Codex.validate(),
		folders("privacy.exclude", s.Privacy.Exclude),
		s.Jev.validate(),
		oneOf("keyring.backend", s.Keyring.Backend, "", "secret-service", "keychain", "wincred", "file"),
		s.Router.validate(),
		s.Preflight.validate(),
		s.Verify.validate(),
	)
}

func (c Codex) validate() error {
	if c.Program == "" || folders("", []string{c.Program}) == nil {
		return nil
	}
	return fmt.Errorf("codex.program is %q, but must be a full path or start with ~/", c.Program)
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

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	var names []string
	for _, a := range allowed {
		if a != "" {
			names = append(names, string(a))
		}
	}
	return fmt.Errorf("%s is %q, but must be one of %s", key, value, strings.Join(names, ", "))
}

// between is written so that NaN fails it.
func between[T ~int | ~int64 | ~float64](key string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be from %v to %v", key, value, low, high)
}

func folders(key string, paths []string) error {
	for _, p := range paths {
		if !filepath.IsAbs(p) && p != "~" && !strings.HasPrefix(filepath.ToSlash(p), "~/") {
			return fmt.Errorf("%s has %q, but a folder must be absolute or start with ~/", key, p)
		}
	}
	return nil
}
