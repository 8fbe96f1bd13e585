package config

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"strings"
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

func (j Jev) validate() error {
	// The messages leave the URLs out, since a URL may hold a password.
	base, err := url.Parse(j.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "https" && (base.Scheme != "http" || !loopback(base.Hostname())) {
		return errors.New("jev.base_url must be an https URL, or an http URL on this machine")
	}
	if j.Model == "" {
		return errors.New("jev.model is empty, but must name a version such as jev-1.14.0")
	}
	if proxy, err := url.Parse(j.Proxy); j.Proxy != "" && (err != nil || proxy.Host == "") {
		return errors.New("jev.proxy must be a URL such as http://proxy.example:3128")
	}
	return nil
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
