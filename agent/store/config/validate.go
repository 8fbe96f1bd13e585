package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// validate returns every mistake in the settings.
func (s *Settings) validate() error {
	r, p, v := &s.Router, &s.Preflight, &s.Verify
	projects := slices.Sorted(maps.Keys(v.Projects))
	errs := []error{
		require(s.Codex.Program == "" || fullPath(s.Codex.Program), "codex.program is %q, but must be a full path or start with ~/", s.Codex.Program),
		folders("privacy.exclude", s.Privacy.Exclude),
		s.Jev.validate(),
		oneOf("keyring.backend", s.Keyring.Backend, "", "secret-service", "keychain", "wincred", "file"),

		oneOf("router.mode", r.Mode, ModeOff, ModeShadow, ModeActive),
		oneOf("router.send", r.Send, SendNothing, SendFacts, SendRequest),
		oneOf("router.scope", r.Scope, ScopeCall, ScopeTurn),
		between("router.min_probability", r.MinProbability, 0, 1),
		between("router.control_share", r.ControlShare, 0, 1),
		between("router.timeout", r.Timeout.Duration, time.Millisecond, time.Minute),
		require(r.Baseline != "" || len(r.Tiers.Terra.Efforts) > 0,
			"router.tiers.terra.efforts is empty, but terra is the baseline until router.baseline names another"),
		require(r.Baseline == "" || isPair(r.Baseline),
			`router.baseline is %q, but must be MODEL:EFFORT, such as "gpt-6.2-sol:medium", with one of the efforts %s`, r.Baseline, strings.Join(Efforts(), ", ")),

		oneOf("preflight.mode", p.Mode, ModeOff, ModeShadow, ModeEnforce),
		oneOf("preflight.source", p.Source, SourceProxy, SourceNative),
		oneOf("preflight.observe", p.Observe, ObserveEligible, ObserveAll),
		between("preflight.min_probability", p.MinProbability, 0, 1),
		between("preflight.min_confidence", p.MinConfidence, 0, 1),
		between("preflight.max_hazard", p.MaxHazard, 0, 1),
		between("preflight.max_state_bytes", p.MaxStateBytes, 1, 256000),
		// Guardian has only what is left of Codex's 90 seconds.
		between("preflight.timeout", p.Timeout.Duration, time.Millisecond, 30*time.Second),
		eachOneOf("preflight.fast_allow_tools", p.FastAllowTools, "exec_command", "apply_patch"),
		eachOneOf("preflight.fast_allow_classes", p.FastAllowClasses, "read", "git-local", "git-fetch", "gh-read"),

		oneOf("verify.mode", v.Mode, ModeOff, ModeRouted, ModeAlways),
		oneOf("verify.tier", v.Tier, TierNames()...),
		between("verify.max_cycles", v.MaxCycles, 0, 10),
		between("verify.timeout", v.Timeout.Duration, time.Second, 30*time.Minute),
		folders("verify.projects", projects),
		commands("verify", v.Checks),
	}
	for _, name := range TierNames() {
		errs = append(errs, eachOneOf("router.tiers."+name+".efforts", r.Tiers.Named(name).Efforts, Efforts()...))
	}
	for _, name := range projects {
		project, key := v.Projects[name], fmt.Sprintf("verify.projects.%q", name)
		errs = append(errs, commands(key, project.Checks), oneOf(key+".mode", cmp.Or(project.Mode, ModeOff), ModeOff, ModeRouted, ModeAlways))
	}
	return errors.Join(errs...)
}

func (j Jev) validate() error {
	base, baseErr := url.Parse(j.BaseURL)
	proxy, proxyErr := url.Parse(j.Proxy)
	// The messages leave the URLs out, since a URL may hold a password.
	return cmp.Or(
		require(baseErr == nil && base.Host != "" && (base.Scheme == "https" || base.Scheme == "http" && loopback(base.Hostname())),
			"jev.base_url must be an https URL, or an http URL on this machine"),
		require(j.Model != "", "jev.model is empty, but must name a version such as jev-1.14.0"),
		require(j.Proxy == "" || proxyErr == nil && proxy.Host != "", "jev.proxy must be a URL such as http://proxy.example:3128"),
	)
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func isPair(text string) bool {
	model, effort, _ := strings.Cut(text, ":")
	return model != "" && !strings.ContainsAny(model, " \t\r\n") && slices.Contains(Efforts(), effort)
}

func fullPath(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")
}

// require returns an error unless ok.
func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	var names []string
	for _, a := range allowed {
		if a != "" {
			names = append(names, string(a))
		}
	}
	return require(slices.Contains(allowed, value), "%s is %q, but must be one of %s", key, value, strings.Join(names, ", "))
}

func eachOneOf(key string, values []string, allowed ...string) (err error) {
	for _, value := range values {
		err = errors.Join(err, oneOf(key, value, allowed...))
	}
	return err
}

// between is written so that NaN fails it.
func between[T ~int | ~int64 | ~float64](key string, value, low, high T) error {
	return require(value >= low && value <= high, "%s is %v, but must be from %v to %v", key, value, low, high)
}

func folders(key string, paths []string) (err error) {
	for _, path := range paths {
		err = cmp.Or(err, require(fullPath(path), "%s has %q, but a folder must be absolute or start with ~/", key, path))
	}
	return err
}

func commands(table string, checks []string) error {
	blank := func(command string) bool { return strings.TrimSpace(command) == "" }
	return require(!slices.ContainsFunc(checks, blank), "%s has a blank check, which would always pass", table)
}
